#!/usr/bin/env node
import { Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf } from '../formats/errors.ts';
import { sandboxCommand } from './sandbox.ts';

// Each command's file declares its flags and imports its work only when run.
const program = new Command('chartwright').description(manifest.description).version(manifest.version);
program.addCommand(sandboxCommand());

try {
  await program.parseAsync();
} catch (error) {
  console.error(`chartwright: ${messageOf(error)}`);
  process.exitCode = 1;
}
