import { closeSync, openSync, readSync } from 'node:fs';

/** Linux reports CPU time in hundredths of a second on every architecture that Kubernetes runs on. */
const MS_PER_TICK = 10;
/** `readFileSync` would allocate 64 KiB for each of these files, which are read many times a second. */
const BUFFER = Buffer.alloc(16 * 1024);

/**
 * Reads a process's state from /proc. `state` is Linux's one-letter code, such as R for running or Z for a zombie.
 * `cpuMs` is its user and system CPU time. Returns undefined if the process does not exist or the system has no /proc.
 */
export function processStateOf(pid: number): { state?: string; cpuMs: number } | undefined {
  const stat = readProcessFile(pid, 'stat');
  const fields = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fields && { state: fields[0], cpuMs: (Number(fields[11]) + Number(fields[12])) * MS_PER_TICK };
}

/**
 * The bytes of memory that a process has allocated and uses, or 0 if that cannot be read. Its executable is not counted,
 * because the kernel can drop those pages when memory is short.
 */
export function memoryOf(pid: number): number {
  const [, kibibytes = 0] = /^RssAnon:\s+(\d+)/m.exec(readProcessFile(pid, 'status') ?? '') ?? [];
  return Number(kibibytes) * 1024;
}

function readProcessFile(pid: number, name: string): string | undefined {
  let file: number | undefined;
  try {
    file = openSync(`/proc/${pid}/${name}`, 'r');
    return BUFFER.toString('latin1', 0, readSync(file, BUFFER));
  } catch {
    return undefined;
  } finally {
    if (file !== undefined) closeSync(file);
  }
}
