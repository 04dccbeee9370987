#!/usr/bin/env node
import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf } from '../formats/errors.ts';
import { bundleCommand } from './bundle.ts';
import { createCommand } from './create-api.ts';
import { diffCommand } from './diff.ts';
import { generateCommand } from './generate.ts';
import { initCommand } from './init.ts';
import { runCommand } from './run.ts';
import { sandboxCommand } from './sandbox.ts';
import { statusCommand } from './status.ts';
import { validateCommand } from './validate.ts';
import { versionCommand } from './version.ts';

// Each command's file declares its flags and imports its work only when run.
const program = new Command('chartwright').description(manifest.description).version(manifest.version);
// `--version` after a command is that command's.
program.enablePositionalOptions();
program.addCommand(runCommand());
program.addCommand(initCommand());
program.addCommand(createCommand());
program.addCommand(generateCommand());
program.addCommand(validateCommand());
program.addCommand(bundleCommand());
program.addCommand(sandboxCommand());
program.addCommand(statusCommand());
program.addCommand(diffCommand());
program.addCommand(versionCommand());
program.addHelpText(
  'after',
  `
Examples:
  chartwright init --helm-chart ../charts/shop   make an operator of a chart
  chartwright sandbox                            try it on a local control plane
  chartwright init --help                        a command's flags and examples`,
);

try {
  await program.parseAsync();
} catch (error) {
  console.error(`chartwright: ${messageOf(error)}`);
  process.exitCode = 1;
}
