import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** Matches `test.concurrent(…)` and `test.concurrent.each(…)(…)`, and the same with `describe`. */
const CONCURRENT_TEST =
  'CallExpression:matches([callee.property.name="concurrent"], [callee.callee.object.property.name="concurrent"])';

/** The files that may write to the cluster. Apart from the guard's, none writes an object of a release. */
const WRITERS = [
  'src/guard/{writer,helm-access}.ts',
  'src/{kube,sandbox}/**',
  // Release records, and stored charts.
  'src/helm/records.ts',
  'src/reconcile/store/secret-files.ts',
  // The resource itself, its runs, and the records of those.
  'src/reconcile/{write-status,actions/finalizer}.ts',
  'src/operations/{run-actions,run-records,write-run}.ts',
  'src/inspect/operate/operate.ts',
  // The Lease, reviews of tokens, and a dry run of `kubectl apply`.
  'src/manager/{election/lease,metrics/access}.ts',
  'src/inspect/diff/dry-run-apply.ts',
];

/** It goes by the type, so that it holds whatever a variable is called. */
const guardedWrites = {
  create: (context) => ({
    'MemberExpression[property.name=/^(create|replace|patch|delete|call|send)$/]'(node) {
      const type = context.sourceCode.parserServices.getTypeAtLocation(node.object).getNonNullableType();
      if (['KubeClient', 'Transport'].includes(type.getSymbol()?.name))
        context.report({ node, message: "Write a release's objects with a ReleaseWriter, which asks the guard." });
    },
  }),
};

export default defineConfig(
  { ignores: ['dist'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: { '@typescript-eslint/no-unused-vars': ['error', { ignoreRestSiblings: true }] },
  },
  {
    files: ['src/**/*.ts'],
    extends: [typescript.configs.recommendedTypeCheckedOnly],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  {
    files: ['src/**/*.ts'],
    ignores: WRITERS,
    plugins: { chartwright: { rules: { 'guarded-writes': guardedWrites } } },
    rules: { 'chartwright/guarded-writes': 'error' },
  },
  {
    files: ['test/**/*.ts'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: `${CONCURRENT_TEST} MemberExpression[object.name="expect"][property.name="poll"]`,
          message: 'expect.poll throws once another concurrent test has ended. Use until or eventually.',
        },
      ],
    },
  },
);
