// The operator goes on without many permissions, and without some it cannot even write status. The API server's audit log
// shows them all.

import { createReadStream, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';

/** A request of the operator that RBAC has denied. */
export interface Denial {
  /** Such as `delete poddisruptionbudgets.policy`. */
  request: string;
  /**
   * `reconciling` if it is for one of the project's own kinds. `optional` for any other read: the operator asks for some
   * that a Role cannot grant, and says so in status if it cannot do without the answer.
   */
  neededFor: 'reconciling' | 'release' | 'optional';
}

interface AuditEvent {
  verb: string;
  user: { username: string };
  impersonatedUser?: object;
  objectRef?: { apiGroup?: string; resource: string; subresource?: string };
  annotations?: Record<string, string>;
}

interface Subject {
  user: string;
  /** The project's own kinds, each as `plural.group`. */
  resources: string[];
}

/** What an impersonated service account may not do is left to status, because the operator's roles cannot grant it. */
export function denialOf(event: AuditEvent, { user, resources }: Subject): Denial | undefined {
  const { verb, objectRef, annotations } = event;
  const isDenied = annotations?.['authorization.k8s.io/decision'] === 'forbid';
  if (!isDenied || !objectRef || event.user.username !== user || event.impersonatedUser) return undefined;
  const resource = [objectRef.resource, objectRef.apiGroup].filter(Boolean).join('.');
  const request = `${verb} ${[resource, objectRef.subresource].filter(Boolean).join('/')}`;
  if (resources.includes(resource)) return { request, neededFor: 'reconciling' };
  return { request, neededFor: verb === 'get' || verb === 'list' ? 'optional' : 'release' };
}

/** Reads what the audit log gains from now on. */
export class DenialLog {
  private readonly found = new Map<string, Denial>();
  private offset: number;

  constructor(private readonly options: Subject & { file: string; onDenial: (denial: Denial) => void }) {
    this.offset = statSync(options.file).size;
  }

  /** Returns every denial so far, once each. */
  async read(): Promise<Denial[]> {
    const start = this.offset;
    const added = await buffer(createReadStream(this.options.file, { start }));
    const wholeLines = added.subarray(0, added.lastIndexOf('\n') + 1);
    this.offset = start + wholeLines.length;
    for (const line of wholeLines.toString().split('\n').filter(Boolean)) {
      const denial = denialOf(JSON.parse(line) as AuditEvent, this.options);
      if (!denial || this.found.has(denial.request)) continue;
      this.found.set(denial.request, denial);
      this.options.onDenial(denial);
    }
    return [...this.found.values()];
  }
}
