import { Command, Option } from 'commander';
import { projectCommand } from './project-command.ts';

/** Defines `chartwright generate`, which updates the project's CRDs and RBAC roles from its charts. */
export function generateCommand(): Command {
  const command = new Command('generate')
    .description('refresh the CRDs and roles in config/ from the charts')
    .option('--check', 'write nothing, and exit with 1 if anything is out of date')
    .option(
      '--prune',
      'drop the permissions that no chart needs any more, and leave only the exposed fields in a CRD; stored resources lose any others',
    )
    .option('--drop-version <version>', 'take an earlier API version out of the CRDs, once no cluster stores it')
    .option('--argocd', 'also write health checks for Argo CD, and keep them up to date from then on')
    .addOption(
      new Option('--force', 'also replace CRDs and roles that were edited or written by hand').conflicts('check'),
    );
  return projectCommand<{ check?: boolean; force?: boolean; prune?: boolean; dropVersion?: string; argocd?: boolean }>(
    command,
    {
      examples: ['generate', 'generate --check'],
      work: async (loader, { folder }, flags) =>
        (await import('../generate/generate.ts')).generate(loader, { folder, ...flags }),
    },
  );
}
