import { Command, Option } from 'commander';
import type { BundleFlags } from '../generate/bundle/format.ts';
import { projectCommand } from './project-command.ts';

/** Defines `chartwright bundle`, which packages the project for Operator Lifecycle Manager or as a Helm chart. */
export function bundleCommand(): Command {
  const command = new Command('bundle')
    .description('write an Operator Lifecycle Manager bundle, or a Helm chart that installs the operator')
    .addOption(
      new Option('--format <format>', 'olm writes bundle/, and helm writes chart/')
        .choices(['olm', 'helm'])
        .default('olm'),
    )
    .option(
      '--version <version>',
      "the operator's version (default: that of the last bundle, or 0.0.1 if there is none)",
    )
    .option('--image <reference>', "the operator's image (default: the one in config/)")
    .option('--use-image-digests', "ask the images' registries for their digests, and pin them")
    .option('--channels <names>', 'a comma-separated list of channels (default: those of the last bundle, or alpha)')
    .option('--default-channel <name>', "the package's default channel (default: the last bundle's, or the first)")
    .option('--replaces <version>', 'the version that upgrades to this one, or "none" (default: the last bundle)');
  return projectCommand<BundleFlags>(command, {
    examples: [
      'bundle --version 0.1.0 --image registry.example.org/shop-operator:0.1.0',
      'bundle --version 0.2.0 --replaces 0.1.0 --channels stable,fast',
      'bundle --format helm --version 0.2.0 --use-image-digests',
    ],
    work: async (loader, { folder }, flags) =>
      (await import('../generate/bundle/bundle.ts')).bundle(loader, folder, flags),
  });
}
