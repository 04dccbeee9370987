#!/usr/bin/env node
// src/cli is the command line of `chartwright`, and this file is the program's entry point. Each command has a file
// that declares its flags and calls the implementation in another folder.

import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf } from '../formats/errors.ts';
import { bundleCommand } from './bundle.ts';
import { createCommand } from './create-api.ts';
import { diffCommand } from './diff.ts';
import { generateCommand } from './generate.ts';
import { importCommand } from './import.ts';
import { initCommand } from './init.ts';
import { operateCommand } from './operate.ts';
import { runCommand } from './run.ts';
import { sandboxCommand } from './sandbox.ts';
import { statusCommand } from './status.ts';
import { testCommand } from './test.ts';
import { validateCommand } from './validate.ts';
import { versionCommand } from './version.ts';

// A command imports its implementation only when it runs, so the operator does not load the other commands' code.
const program = new Command('chartwright').description(manifest.description).version(manifest.version);
// This lets a subcommand have its own `--version` flag, as `init` and `bundle` do.
program.enablePositionalOptions();
program.addCommand(runCommand());
program.addCommand(initCommand());
program.addCommand(createCommand());
program.addCommand(generateCommand());
program.addCommand(validateCommand());
program.addCommand(bundleCommand());
program.addCommand(sandboxCommand());
program.addCommand(testCommand());
program.addCommand(statusCommand());
program.addCommand(diffCommand());
program.addCommand(importCommand());
program.addCommand(operateCommand());
program.addCommand(versionCommand());
program.addHelpText(
  'after',
  `
Examples:
  chartwright init --helm-chart ../charts/shop   create an operator from a chart
  chartwright sandbox                            try it on a local control plane
  chartwright init --help                        a command's flags and examples`,
);

// A reader such as `head` may stop early, and the command still has to finish writing its files.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') process.exitCode = 1;
});

try {
  await program.parseAsync();
} catch (error) {
  console.error(`chartwright: ${messageOf(error)}`);
  process.exitCode = 1;
}
