import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { YamlTooLarge } from './yaml-values.ts';

/** Longer texts have a thread of their own, so that they do not delay the others. */
const LONG_TEXT_LENGTH = 256 * 1024;
const MAX_HEAP_MIB = 320;
/** Ending a thread returns its memory. One for long texts lives only in case another of the same manifest follows. */
const IDLE_MS = { short: 5000, long: 500 };

/** Works on one text at a time, in a worker thread that exists only while there is work. */
class Thread {
  private worker?: Worker;
  private idleTimer?: NodeJS.Timeout;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly script: URL,
    private readonly idleMs: number,
  ) {}

  ask(message: unknown): Promise<unknown> {
    const result = this.queue.then(() => this.run(message));
    this.queue = result.catch(() => undefined);
    return result;
  }

  private async run(message: unknown): Promise<unknown> {
    clearTimeout(this.idleTimer);
    const worker = (this.worker ??= new Worker(this.script, {
      resourceLimits: { maxOldGenerationSizeMb: MAX_HEAP_MIB },
    }));
    worker.ref();
    worker.postMessage(message);
    const [answer] = (await once(worker, 'message').catch((error: NodeJS.ErrnoException) => {
      this.stop();
      if (error.code !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
      throw new YamlTooLarge(`the YAML takes more than ${MAX_HEAP_MIB} MiB of memory to parse`);
    })) as unknown[];
    worker.unref();
    this.idleTimer = setTimeout(() => this.stop(), this.idleMs).unref();
    return answer;
  }

  private stop(): void {
    void this.worker?.terminate();
    this.worker = undefined;
  }
}

/**
 * Returns a function that has a script answer a message about a YAML text. scripts/build.js writes the script beside the
 * bundle. Call this once for the whole process, because the number of threads is what bounds the memory.
 */
export function workerThreads<Message extends { text: string }, Answer>(
  script: string,
): (message: Message) => Promise<Answer> {
  const url = new URL(script, import.meta.url);
  const [short, long] = [new Thread(url, IDLE_MS.short), new Thread(url, IDLE_MS.long)];
  return (message) => (message.text.length > LONG_TEXT_LENGTH ? long : short).ask(message) as Promise<Answer>;
}
