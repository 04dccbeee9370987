// What one helm run may do. Until the operator has accepted its release record it may only read, and from then on each
// write passes the guard.

import type { IncomingMessage } from 'node:http';
import { Refusal } from '../api/reasons.ts';
import { parseJson, stringifyJson } from '../formats/json.ts';
import { ManifestTooLarge } from '../helm/errors.ts';
import { failure, type HelmAccess, type HelmRequest, type HelmResponse } from '../helm/proxy.ts';
import { secretIn } from '../helm/record-request.ts';
import {
  decodeRecord,
  isRecord,
  MAX_RECORD_MIB,
  recordPrefixOf,
  RecordTooLarge,
  type ReleaseRecord,
} from '../helm/records.ts';
import type { Labels } from '../helm/revision.ts';
import { PATCH_TYPES, readUpTo, type Page } from '../kube/client.ts';
import { CRDS, type KubeObject } from '../kube/object.ts';
import { readBody } from '../kube/transport.ts';
import type { ReleaseScope } from '../objects/live.ts';
import { belongsTo, withHelmMetadata } from '../objects/owner-references.ts';
import { isMarkedAsRetained } from '../objects/resource-policy.ts';
import { isOneOf } from '../watches/kinds.ts';
import { isAllowedIn, type Write } from './guard.ts';
import { HelmWrites, type WriteRules } from './helm-writes.ts';
import type { NamespaceLimit } from './namespaces.ts';

/** A list across namespaces is read whole, to be filtered, and so is one of Secrets, to be masked. */
const MAX_LIST_MIB = 64;
const DISCOVERY_PATH = /^\/(version|openapi\/.*|api(\/v1)?|apis(\/[^/]+){0,2})\/?$/;
const OBJECT_PATH = /^\/(?:api\/(v1)|apis\/([^/]+\/[^/]+))(?:\/namespaces\/([^/]+))?\/([^/]+)(?:\/([^/]+)(\/log)?)?$/;
const VERBS: Record<string, Write['verb']> = { POST: 'create', PUT: 'replace', PATCH: 'patch', DELETE: 'delete' };

/** The rules for a revision that helm may apply. */
export interface AcceptedRevision extends WriteRules {
  /** Further labels for its record. */
  labels?: Labels;
  /** By URL path, what to do before helm first reads that object. Helm does so after the hooks, which may still fail. */
  preparations?: Map<string, () => Promise<void>>;
}

export interface AccessOptions {
  scope: Omit<ReleaseScope, 'owner'>;
  /** What the chart's templates may look up. A run that renders nothing needs no limit. */
  namespaces?: NamespaceLimit;
  /** The kinds whose objects of this release `lookup` does not find, because they are to be made anew. */
  recreated?: string[];
  /** Whether helm is shown this object as one of the release, so that an install takes it over. */
  adopts?: (live: KubeObject) => boolean;
  /** Called with a new release record before it is stored. It refuses the revision by throwing. */
  accept?: (record: ReleaseRecord, lookedUp: KubeObject[]) => Promise<AcceptedRevision>;
  /** For an uninstall, which makes no record. With neither, the run only renders. */
  accepted?: AcceptedRevision;
}

interface Target {
  apiVersion: string;
  namespace?: string;
  plural: string;
  name?: string;
}

export class GuardedAccess implements HelmAccess {
  refusal?: Error;
  /** The URL paths that helm has read before it could write. */
  readonly reads = new Set<string>();
  /** The objects among those that it has read by name, and the Secrets that it has listed. */
  readonly lookedUp: KubeObject[] = [];
  private accepted?: AcceptedRevision;
  private writes?: HelmWrites;
  private recordName?: string;
  /** With `--replace`, helm supersedes the last record first. That waits, so that a refusal changes nothing. */
  private earlyUpdate?: HelmRequest;
  /** The paths of the objects that helm believes it has deleted. */
  private readonly hidden = new Set<string>();
  /** Helm reads an object twice just before it changes it. The first answer serves the second read, and the guard. */
  private lastRead?: { path: string; live: KubeObject; isRepeated: boolean };

  constructor(private readonly options: AccessOptions) {
    this.accepted = options.accepted;
  }

  /** Until then helm has changed nothing, so stopping it is harmless. */
  get mayWrite(): boolean {
    return this.accepted !== undefined;
  }

  async answer(request: HelmRequest): Promise<HelmResponse> {
    try {
      const isRead = request.method === 'GET';
      if (isRead && DISCOVERY_PATH.test(request.path)) return await this.forward(request);
      const target = targetOf(request.path);
      if (isRead) return await this.read(request, target);
      return await (this.isRecord(target) ? this.writeRecord(request) : this.write(request, target));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      this.refusal ??= error;
      return failure(403, error.message);
    }
  }

  private async read(request: HelmRequest, { plural, namespace, name }: Target): Promise<HelmResponse> {
    const { accepted } = this;
    const { namespaces, scope, recreated = [], adopts } = this.options;
    const path = decodeURIComponent(request.path);
    if (!accepted) {
      // Templates are rendered before the record is made. Later reads are helm's own, of the objects in that record.
      this.reads.add(path);
      await namespaces?.check({ kind: plural, name: name ?? '', namespace }, path);
      const allowed = (!namespace && namespaces?.allowed) || ['*'];
      // Helm lists its own records by their labels, which `lookup` cannot do.
      const listsSecrets = plural === 'secrets' && !request.query?.labelSelector;
      if (!name && (listsSecrets || !allowed.includes('*'))) return this.listAllowed(request, allowed, listsSecrets);
    }
    if (this.hidden.has(path)) return failure(404, `${plural} "${name}" not found`);
    if (this.lastRead?.path === path && !this.lastRead.isRepeated) {
      this.lastRead.isRepeated = true;
      return { code: 200, json: this.lastRead.live };
    }
    const prepare = accepted?.preparations?.get(path);
    accepted?.preparations?.delete(path);
    await prepare?.();
    if (!name || path.endsWith(`/${name}/log`) || name.startsWith(recordPrefixOf(scope.release.name)))
      return this.forward(request);
    const response = await this.forward({ ...request, headers: { ...request.headers, Accept: 'application/json' } });
    this.lastRead = undefined;
    if (response.statusCode !== 200) return response;
    const live = parseJson(await readBody(response)) as KubeObject;
    if (accepted)
      this.lastRead = { path, live, isRepeated: !accepted.update || live.metadata.deletionTimestamp !== undefined };
    else this.lookedUp.push(live);
    const isOwn = belongsTo(live.metadata, scope.release) && !isMarkedAsRetained(live.metadata);
    if (!accepted && isOwn && isOneOf(live, recreated)) return failure(404, `${plural} "${name}" not found`);
    return { code: 200, json: !accepted && adopts?.(live) ? withHelmMetadata(live, scope.release) : live };
  }

  private async listAllowed(request: HelmRequest, allowed: string[], isOfSecrets: boolean): Promise<HelmResponse> {
    const response = await this.forward({ ...request, headers: { ...request.headers, Accept: 'application/json' } });
    if (response.statusCode !== 200) return response;
    const text = await readUpTo(response, MAX_LIST_MIB * 2 ** 20);
    if (text === undefined) throw new Refusal(`The chart looks up more than ${MAX_LIST_MIB} MiB at ${request.path}`);
    const list = parseJson(text) as Partial<Page<KubeObject>>;
    const items = list.items?.filter(({ metadata }) => isAllowedIn(allowed, metadata.namespace));
    for (const item of isOfSecrets ? (items ?? []) : [])
      if (!isRecord(item)) this.lookedUp.push({ ...item, apiVersion: 'v1', kind: 'Secret' });
    return { code: 200, json: { ...list, items } };
  }

  private isRecord({ plural, namespace, name }: Target): boolean {
    const { release } = this.options.scope;
    if (plural !== 'secrets' || namespace !== release.namespace) return false;
    // A run creates one record, before any other Secret.
    return name ? name.replace(/\d+$/, '') === recordPrefixOf(release.name) : !this.accepted;
  }

  private async writeRecord(request: HelmRequest): Promise<HelmResponse> {
    const { accept } = this.options;
    if (!this.accepted && !accept) throw new Refusal('A helm run that only renders may not write');
    if (accept && !this.accepted) {
      const secret = secretIn(request);
      if (request.method === 'PUT') {
        this.earlyUpdate = request;
        return { code: 200, json: secret };
      }
      try {
        const record = await decodeRecord(secret).catch((error: unknown) => {
          throw error instanceof RecordTooLarge ? new ManifestTooLarge(MAX_RECORD_MIB) : error;
        });
        [this.accepted, this.recordName] = [await accept(record, this.lookedUp), secret.metadata.name];
      } catch (error) {
        throw (this.refusal = error as Error);
      }
      if (this.earlyUpdate) (await this.forward(this.earlyUpdate)).resume();
    }
    const labels = request.method === 'DELETE' ? undefined : this.accepted?.labels;
    const secret = labels && secretIn(request);
    if (!secret || secret.metadata.name !== this.recordName) return this.forward(request);
    const metadata = { ...secret.metadata, labels: { ...secret.metadata.labels, ...labels } };
    const headers = { ...request.headers, 'Content-Type': 'application/json' };
    return this.forward({ ...request, headers }, { ...secret, metadata });
  }

  private async write(request: HelmRequest, { apiVersion, namespace, plural, name }: Target): Promise<HelmResponse> {
    const { scope, accept } = this.options;
    const verb = request.headers?.['Content-Type'] === PATCH_TYPES.apply ? 'apply' : VERBS[request.method];
    // An install creates the CRDs of `crds/` first, because it cannot render without them. They belong to no release.
    if (accept && !this.accepted && verb === 'create' && plural === CRDS.plural) return this.forward(request);
    if (!this.accepted || !verb) throw new Refusal(`Helm may not ${request.method} ${request.path} without a revision`);

    const body = parseJson(request.body.toString() || '{}') as KubeObject;
    const objectName = name ?? body.metadata.name ?? '';
    const path = decodeURIComponent(name ? request.path : `${request.path}/${encodeURIComponent(objectName)}`);
    let live = this.lastRead?.path === path ? this.lastRead.live : undefined;
    // Helm 4 patches only `managedFields`, just before it applies the object.
    this.lastRead = verb === 'patch' && this.lastRead ? { ...this.lastRead, isRepeated: true } : undefined;
    if (verb !== 'create' && verb !== 'apply') {
      live ??= await scope.client.get(request.path);
      if (!live) return failure(404, `${plural} "${name}" not found`);
    }

    const ref = { apiVersion, kind: (live ?? body).kind, namespace, name: objectName };
    this.writes ??= new HelmWrites(scope, this.accepted, (...args) => this.forward(...args));
    const response = await this.writes.make(request, { verb, ref, live, body });
    if (verb === 'delete' && !response) this.hidden.add(path);
    else this.hidden.delete(path);
    return response ?? { code: 200, json: { apiVersion: 'v1', kind: 'Status', status: 'Success' } };
  }

  private forward(request: HelmRequest, amended?: object): Promise<IncomingMessage> {
    const body = amended ? stringifyJson(amended) : request.body;
    return this.options.scope.client.send({
      ...request,
      body: body.length > 0 ? body : undefined,
      acceptsErrors: true,
      // A hook may take long, and its watch ends with the run.
      silenceLimit: request.query?.watch ? 0 : undefined,
    });
  }
}

function targetOf(path: string): Target {
  const [, core, grouped, namespace, plural, name] = (OBJECT_PATH.exec(path) ?? []).map(
    (part: string | undefined) => part && decodeURIComponent(part),
  );
  if (!plural || /%2f/i.test(path)) throw new Refusal(`Helm may not request ${path}`);
  return { apiVersion: core ?? grouped ?? '', namespace, plural, name };
}
