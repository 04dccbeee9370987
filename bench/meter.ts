import { createReadStream, statSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { CONTENDER_USER, type Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import { cpuOf, residentMiB, sum } from './processes.ts';
import type { Cost } from './results.ts';

const MEMORY_SAMPLE_MS = 100;
const WRITE_VERBS = new Set(['create', 'update', 'patch', 'delete', 'deletecollection']);

interface AuditEvent {
  verb: string;
  stage: string;
  user: { username: string };
}

/** Measures one stretch of time after another, with no gap between them. It starts when made. */
export class Meter {
  private last: ReturnType<Meter['read']>;
  private peakMiB = 0;
  private readonly sampler = setInterval(() => this.sampleMemory(), MEMORY_SAMPLE_MS);

  constructor(
    private readonly arena: Arena,
    private readonly contender: Contender,
  ) {
    this.last = this.read();
  }

  /** Ends a stretch now. The slow part, reading the audit log, waits until the returned function is called. */
  lap(): () => Promise<Cost> {
    const [from, to] = [this.last, this.read()];
    const finalMiB = this.sampleMemory();
    const { peakMiB } = this;
    this.last = to;
    this.peakMiB = finalMiB;
    return async () => ({
      seconds: to.seconds - from.seconds,
      cpuSeconds: to.cpu - from.cpu,
      controlPlaneCpuSeconds: to.controlPlaneCpu - from.controlPlaneCpu,
      peakMiB,
      finalMiB,
      ...(await countRequests(this.arena.auditLog, { start: from.auditBytes, end: to.auditBytes })),
      helmRuns: to.helmRuns - from.helmRuns,
    });
  }

  stop(): void {
    clearInterval(this.sampler);
  }

  private read(): Record<'seconds' | 'cpu' | 'controlPlaneCpu' | 'auditBytes' | 'helmRuns', number> {
    const { controlPlanePids, auditLog, project } = this.arena;
    return {
      seconds: performance.now() / 1000,
      cpu: this.contender.cpuSeconds(),
      controlPlaneCpu: sum(controlPlanePids.map((pid) => cpuOf(pid).own)),
      auditBytes: statSync(auditLog).size,
      helmRuns: statSync(project.helmTally).size,
    };
  }

  private sampleMemory(): number {
    const now = sum(this.contender.pids().map(residentMiB));
    this.peakMiB = Math.max(this.peakMiB, now);
    return now;
  }
}

/** The contender's requests among the lines that start in that range of bytes. */
async function countRequests(
  auditLog: string,
  { start, end }: { start: number; end: number },
): Promise<Pick<Cost, 'requests' | 'writes'>> {
  const counts = { requests: 0, writes: 0 };
  const input = createReadStream(auditLog, { start });
  let offset = start;
  for await (const line of createInterface({ input })) {
    if (offset >= end) break;
    offset += Buffer.byteLength(line) + 1;
    if (!line.startsWith('{"kind":"Event"')) continue;
    const { verb, stage, user } = JSON.parse(line) as AuditEvent;
    // A watch is logged when it opens and again when it ends.
    const counted = stage === (verb === 'watch' ? 'ResponseStarted' : 'ResponseComplete');
    if (!counted || user.username !== CONTENDER_USER) continue;
    counts.requests++;
    if (WRITE_VERBS.has(verb)) counts.writes++;
  }
  input.destroy();
  return counts;
}
