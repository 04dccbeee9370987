// This runs before each test file. Other modules are loaded once for all files, so they cannot register hooks.
import { afterAll, afterEach, aroundEach } from 'vitest';
import { printLogsIfFailed } from './operator.ts';
import { cleanUpAfterFile, withStops } from './tools.ts';

aroundEach((runTest, { task }) => (task.concurrent ? withStops(runTest) : runTest()));
afterEach(printLogsIfFailed);
afterAll(cleanUpAfterFile);
