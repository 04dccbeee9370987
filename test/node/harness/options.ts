import { Command, Option } from 'commander';

/** The tests of the image and the samples. With those of the other files, a run under emulation takes twice as long. */
const DEFAULT_FILES = ['samples', 'memory'].map((name) => `test/node/${name}.test.ts`);

export interface Options {
  context?: string;
  kubeconfig?: string;
  loadImages?: string;
  registry?: string;
  standIns?: boolean;
  keep?: boolean;
  vitestArgs: string[];
}

export function parseOptions(): Options {
  const command = new Command('npm run test:node --')
    .description('Runs the tests in test/node on a real node: in a QEMU guest, or in the cluster that --context names.')
    .argument('[vitest-args...]', 'paths of test files, and other arguments for vitest. test/node runs all files')
    .allowUnknownOption()
    .option('--keep', 'keep the cluster and the images after the tests, until Ctrl-C')
    .option('--context <name>', 'use the cluster of this kubeconfig context instead of a guest')
    .option('--kubeconfig <file>', 'the file with that context (default: as for kubectl)')
    .option('--load-images <command>', 'a command that loads an image archive into that cluster; it is split at spaces')
    .addOption(new Option('--registry <prefix>', 'push the images there instead').conflicts(['loadImages', 'standIns']))
    .option('--stand-ins', 'use the stand-ins for public images in that cluster too')
    .parse();
  const options = command.opts<Omit<Options, 'vitestArgs'>>();
  const { context, kubeconfig, loadImages, registry, standIns } = options;
  if (context === '') command.error('error: --context is empty');
  if (context && !loadImages && !registry) command.error('error: --context needs --load-images or --registry');
  if (!context && [kubeconfig, loadImages, registry, standIns].some((value) => value !== undefined)) {
    command.error('error: --kubeconfig, --load-images, --registry and --stand-ins need --context');
  }
  const namesFiles = command.args.some((argument) => argument.includes('test/node'));
  return { ...options, vitestArgs: namesFiles ? command.args : [...DEFAULT_FILES, ...command.args] };
}
