// Starts one helm process and collects its output. execa cannot pass on a socket that is used in both directions.
import { spawn, type ChildProcess } from 'node:child_process';
import type { Duplex, Readable } from 'node:stream';
import { shorten } from '../formats/errors.ts';

/** Helm's error can quote a whole object or value. Only this much of its start and of its end is kept. */
const STDERR_KEPT_AT_EACH_END = 32 * 1024;
const KILL_AFTER_MS = 2000;

export interface ProcessOptions {
  stdin: number;
  env: NodeJS.ProcessEnv;
  /** Aborting sends SIGTERM, and SIGKILL if the process is still running two seconds later. */
  signal?: AbortSignal;
  maxStdoutBytes: number;
  /** Gives the process a socket as its file descriptor 3. */
  onSocket?: (socket: Duplex) => void;
}

export interface ProcessResult {
  stdout: string;
  stderr: string;
  exitCode: number | null;
  signal: NodeJS.Signals | null;
  /** Why it could not be started, such as ENOENT. */
  errorCode?: string;
  /** It was killed for printing too much. */
  isTooLong?: boolean;
}

export function startProcess(
  file: string,
  args: string[],
  { stdin, env, signal, maxStdoutBytes, onSocket }: ProcessOptions,
): { child: ChildProcess; ended: Promise<ProcessResult> } {
  // In its own process group, helm does not receive a terminal's Ctrl-C, so it can finish during a graceful shutdown.
  const child = spawn(file, args, {
    env,
    detached: true,
    stdio: [stdin, 'pipe', 'pipe', onSocket ? 'pipe' : 'ignore'],
  });
  const [, stdout, stderr, socket] = child.stdio as unknown as (Duplex | undefined)[];
  const result: ProcessResult = { stdout: '', stderr: '', exitCode: null, signal: null };
  let printedBytes = 0;
  onText(stdout, (text) => {
    result.isTooLong = (printedBytes += Buffer.byteLength(text)) > maxStdoutBytes;
    if (result.isTooLong) child.kill('SIGKILL');
    else result.stdout += text;
  });
  onText(stderr, (text) => (result.stderr = shorten(result.stderr + text, 2 * STDERR_KEPT_AT_EACH_END)));
  if (socket) onSocket?.(socket.on('error', () => undefined));

  let killTimer: NodeJS.Timeout | undefined;
  const terminate = (): void => {
    child.kill('SIGTERM');
    killTimer = setTimeout(() => child.kill('SIGKILL'), KILL_AFTER_MS);
  };
  if (signal?.aborted) terminate();
  else signal?.addEventListener('abort', terminate);
  child.on('error', ({ code }: NodeJS.ErrnoException) => (result.errorCode = code));
  // A post-renderer that outlives helm waits for the socket, and would keep the output open.
  child.on('exit', () => socket?.destroy());
  const ended = new Promise<ProcessResult>((resolve) =>
    child.on('close', (exitCode, endedBy) => {
      clearTimeout(killTimer);
      signal?.removeEventListener('abort', terminate);
      resolve({ ...result, stdout: result.stdout.replace(/\r?\n$/, ''), exitCode, signal: endedBy });
    }),
  );
  return { child, ended };
}

function onText(stream: Readable | undefined, listener: (text: string) => void): void {
  stream?.setEncoding('utf8').on('data', listener);
}
