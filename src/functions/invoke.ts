// Runs a function once: one JSON document in, and one out.
import { execa } from 'execa';
import { formatDuration } from '../formats/duration.ts';
import { messageOf } from '../formats/errors.ts';
import type { FunctionProgram } from '../watches/functions.ts';

/** Both answers must fit one Secret. */
const MAX_ANSWER_KIB = 256;
const MAX_ANSWER_BYTES = MAX_ANSWER_KIB * 1024;
const TOO_LARGE = `it wrote more than ${MAX_ANSWER_KIB} KiB`;

export interface InvokeOptions {
  folder: string;
  /** The only variable that a command gets, because the operator's others may hold secrets. */
  searchPath?: string;
  signal?: AbortSignal;
  onSpawn?: (pid: number) => void;
}

/** Resolves with the answer's text. An error may quote what the function wrote, so mask it before showing it. */
export async function invoke(program: FunctionProgram, request: string, options: InvokeOptions): Promise<string> {
  const stopper = new AbortController();
  const stop = (): void => stopper.abort();
  const timer = setTimeout(stop, program.timeout);
  options.signal?.addEventListener('abort', stop);
  try {
    const { signal } = stopper;
    return await (program.url
      ? post(program.url, request, signal)
      : run(program.command ?? [], request, { ...options, signal }));
  } catch (cause) {
    if (stopper.signal.aborted)
      throw new Error(`it did not answer within ${formatDuration(program.timeout)}`, { cause });
    throw cause;
  } finally {
    clearTimeout(timer);
    options.signal?.removeEventListener('abort', stop);
  }
}

async function run([file = '', ...args]: string[], input: string, options: InvokeOptions): Promise<string> {
  const child = execa(file, args, {
    input,
    cwd: options.folder,
    env: { PATH: options.searchPath },
    extendEnv: false,
    cancelSignal: options.signal,
    killSignal: 'SIGKILL',
    maxBuffer: MAX_ANSWER_BYTES,
    encoding: 'buffer',
    detached: true,
    reject: false,
  });
  const { pid } = child;
  if (pid !== undefined) options.onSpawn?.(pid);
  // A process that the command has started would outlive it, and keep its output open.
  child.once('exit', () => killGroup(pid));
  const { failed, isMaxBuffer, code, exitCode, signal, stdout, stderr } = await child;
  if (!failed) return Buffer.from(stdout).toString();
  if (isMaxBuffer) throw new Error(TOO_LARGE);
  if (pid === undefined) throw new Error(`its command could not be started (${code})`);
  const ending = signal ? `was stopped by ${signal}` : `ended with exit code ${exitCode}`;
  throw new Error([`it ${ending}`, Buffer.from(stderr).toString().trim()].filter(Boolean).join(': '));
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(-pid, 'SIGKILL');
  } catch {
    // No process of the group is left.
  }
}

async function post(url: string, body: string, signal: AbortSignal): Promise<string> {
  const headers = { 'Content-Type': 'application/json' };
  // A redirect could send the request, with its secrets, to a host that watches.yaml does not name.
  const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'manual' }).catch(
    (error: Error) => {
      const code = (error.cause as NodeJS.ErrnoException | undefined)?.code;
      throw new Error(`its URL could not be reached (${code ?? messageOf(error.cause ?? error)})`, { cause: error });
    },
  );
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
    size += chunk.length;
    if (size > MAX_ANSWER_BYTES) throw new Error(TOO_LARGE);
    chunks.push(chunk);
  }
  const text = Buffer.concat(chunks).toString();
  if (!response.ok)
    throw new Error([`it answered with HTTP ${response.status}`, text.trim()].filter(Boolean).join(': '));
  return text;
}
