// Bundles the chartwright command into dist/, or into the folder given as an argument. Each subcommand becomes a
// separate chunk, so that the running operator does not load the code of the other subcommands.
import { rm } from 'node:fs/promises';
import path from 'node:path';
import { build } from 'esbuild';

const root = path.dirname(import.meta.dirname);
const outdir = path.resolve(process.argv[2] ?? path.join(root, 'dist'));

/** Only the kubeconfig loader of @kubernetes/client-node is used. Its import would also bring in every API class. */
const withoutGeneratedClient = {
  name: 'without-generated-client',
  setup({ onLoad }) {
    const contents = "export { createConfiguration } from './configuration.js'; export * from './servers.js';";
    onLoad({ filter: /client-node.dist.gen.index\.js$/ }, () => ({ contents }));
  },
};

await rm(outdir, { recursive: true, force: true });
await build({
  absWorkingDir: root,
  entryPoints: {
    chartwright: 'src/cli/main.ts',
    'patch-worker': 'src/objects/patches/worker.ts',
    'yaml-worker': 'src/formats/yaml-worker.ts',
  },
  outdir,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  // node-fetch needs only its URL class. The package brings a large table, and requires the deprecated punycode module.
  alias: { 'whatwg-url': 'node:url' },
  plugins: [withoutGeneratedClient],
  minifyWhitespace: true,
  // Bundled CommonJS packages call `require` for Node's built-in modules, but an ES module has no `require`.
  banner: {
    js: "import { createRequire as bundleRequire } from 'node:module'; const require = bundleRequire(import.meta.url);",
  },
  logLevel: 'warning',
});
