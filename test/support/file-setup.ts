// This runs before each test file. Other modules are loaded once for all files, so they cannot register hooks.
import { afterAll, afterEach } from 'vitest';
import { printLogsIfFailed } from './operator.ts';
import { cleanUpAfterFile } from './tools.ts';

afterEach(printLogsIfFailed);
afterAll(cleanUpAfterFile);
