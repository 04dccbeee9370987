// The rows of "Source layout" in docs/architecture.md. A folder may import only from later rows.
const ROWS = [
  ['cli'],
  ['sandbox'],
  ['manager', 'generate', 'inspect'],
  ['reconcile'],
  ['data', 'operations', 'functions'],
  ['context'],
  ['controller', 'release'],
  ['guard', 'rollout'],
  ['objects', 'values', 'charts'],
  ['helm', 'watches'],
  ['api', 'kube', 'redact', 'binaries'],
  ['formats'],
];

const anyOf = (folders) => `^src/(${folders.join('|')})/`;

export default {
  forbidden: [
    { name: 'no-cycle', severity: 'error', from: {}, to: { circular: true } },
    { name: 'every-folder-has-a-row', severity: 'error', from: { pathNot: anyOf(ROWS.flat()) }, to: {} },
    ...ROWS.flatMap((row, index) =>
      row.map((folder) => ({
        name: `${folder}-imports-only-lower-rows`,
        severity: 'error',
        from: { path: anyOf([folder]) },
        to: { pathNot: anyOf([folder, ...ROWS.slice(index + 1).flat()]) },
      })),
    ),
    {
      name: 'controller-knows-no-release',
      severity: 'error',
      from: { path: anyOf(['controller']) },
      to: { pathNot: anyOf(['controller', 'kube', 'binaries', 'formats']) },
    },
  ],
  options: { includeOnly: '^src/', tsPreCompilationDeps: true },
};
