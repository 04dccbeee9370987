import { readFile } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { execa, type ResultPromise } from 'execa';

const POLL_MS = 100;
const START_LIMIT_MS = 180_000;
const QUOTED_LOG_LINES = 15;

interface DaemonOptions {
  name: string;
  command: string[];
  /** Where `<name>.log` is written. */
  folder: string;
  /** The working directory, if it is not this process's. */
  cwd?: string;
  environment: NodeJS.ProcessEnv;
  /** The signal that `stop` sends. If the process still runs five seconds later, it gets SIGKILL. */
  stopSignal: NodeJS.Signals;
  /** How many milliseconds `until` waits. The default is three minutes. */
  startLimit?: number;
}

/**
 * A long-running child process whose output goes to a log file. The constructor starts it, and it is killed when this
 * process exits, if it has not been stopped before.
 */
export class Daemon {
  readonly log: string;
  /** Resolves when the process has ended, for whatever reason. */
  readonly exited: Promise<unknown>;
  private readonly child: ResultPromise;
  private running = true;

  constructor(private readonly options: DaemonOptions) {
    const [file = '', ...args] = options.command;
    this.log = path.join(options.folder, `${options.name}.log`);
    const output = { file: this.log, append: true };
    this.child = execa(file, args, {
      cwd: options.cwd,
      env: options.environment,
      extendEnv: false,
      stdio: ['ignore', output, output],
      buffer: false,
      reject: false,
      killSignal: options.stopSignal,
    });
    this.exited = this.child.then(() => (this.running = false));
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  /**
   * Polls until `check` resolves with a truthy value. If the process exits or the time runs out first, it throws an
   * error that quotes the log.
   */
  async until(check: () => Promise<unknown>, signal?: AbortSignal): Promise<void> {
    const { startLimit = START_LIMIT_MS } = this.options;
    const deadline = Date.now() + startLimit;
    while (!(await check().catch(() => false))) {
      await delay(POLL_MS, undefined, { signal });
      if (!this.running) throw await this.failure('stopped');
      if (Date.now() > deadline) throw await this.failure(`was not ready within ${startLimit / 1000}s`);
    }
  }

  /** Returns an error that says what happened to the process and quotes the end of its log. */
  async failure(what: string): Promise<Error> {
    return new Error(`${this.options.name} ${what}. ${await this.quoteLog()}`);
  }

  async quoteLog(): Promise<string> {
    const lines = (await readFile(this.log, 'utf8').catch(() => '')).trimEnd().split('\n');
    return `The ${this.options.name} log ends:\n${lines.slice(-QUOTED_LOG_LINES).join('\n')}`;
  }

  async stop(): Promise<void> {
    this.child.kill();
    await this.exited;
  }
}
