// Carries out the writes of one helm run as far as the guard allows, and corrects those that helm gets wrong.
import type { IncomingMessage } from 'node:http';
import type { ObjectRef } from '../api/status.ts';
import { timeSlices } from '../formats/time-slice.ts';
import { failure, type HelmRequest, type HelmResponse } from '../helm/proxy.ts';
import { ApiError } from '../kube/api-error.ts';
import { PATCH_TYPES } from '../kube/client.ts';
import type { KubeObject } from '../kube/object.ts';
import { readBody } from '../kube/transport.ts';
import { untilDone } from '../kube/until.ts';
import type { ReleaseScope } from '../objects/live.ts';
import { among, runsOnce } from '../objects/manifest.ts';
import { updatedObjectOf, type OthersRules } from '../objects/others-fields.ts';
import { updatePatchOf } from '../objects/update.ts';
import { isSecret } from '../redact/secret-data.ts';
import { isHook, type GuardedRelease, type Write } from './guard.ts';
import { ReleaseWriter } from './writer.ts';

/** The status of a workload may change between the read and the patch. */
const MAX_TRIES = 10;

export interface WriteRules {
  guarded: GuardedRelease;
  /** Undefined for an uninstall. */
  update?: OthersRules & {
    /** An object as the revisions that may have set its fields had it. */
    earlier: (ref: ObjectRef) => KubeObject[];
    /** A user has asked for objects to be replaced instead of patched. */
    replaces: boolean;
  };
  /** Objects of the last manifest that have become hooks. Helm would delete them after the hooks have created them. */
  newHooks?: ObjectRef[];
  /** What to do before helm first deletes an object of a manifest. The hooks that come first have run by then. */
  beforeDeleting?: () => Promise<void>;
}

type HelmWrite = Omit<Write, 'by' | 'body'> & { body: KubeObject };

export class HelmWrites {
  private readonly writer: ReleaseWriter;
  private deletions?: Promise<void>;

  constructor(
    private readonly scope: Pick<ReleaseScope, 'client' | 'discovery'>,
    private readonly rules: WriteRules,
    private readonly forward: (request: HelmRequest, amended?: object) => Promise<IncomingMessage>,
  ) {
    this.writer = new ReleaseWriter(scope, rules.guarded, 'helm');
  }

  /** Resolves with undefined for a deletion that is not made. */
  async make(request: HelmRequest, write: HelmWrite): Promise<HelmResponse | undefined> {
    const { guarded, update, newHooks = [], beforeDeleting } = this.rules;
    const { verb, ref, live } = write;
    const isOfHook = isHook(guarded, { ...write, by: 'helm' });
    if (verb === 'delete') {
      if (among(newHooks)(ref)) return undefined;
      if (!isOfHook) await (this.deletions ??= beforeDeleting?.());
      const checked = await this.check(write);
      // Only the object that the guard has seen may be deleted.
      const preconditions = { uid: checked.live?.metadata.uid };
      return checked.isAllowed ? this.forward(request, { ...write.body, preconditions }) : undefined;
    }
    if (isOfHook) return this.createHook(request, write);
    return live && update && verb !== 'patch' ? this.update(request, write, update) : this.send(request, write);
  }

  /** An earlier hook that its delete policy has left would make this one fail, or pass for its result. */
  private async createHook(request: HelmRequest, write: HelmWrite): Promise<HelmResponse> {
    const { verb, ref } = write;
    const { isAllowed, body, live } = await this.check(write);
    if (!isAllowed) return { code: 200, json: live ?? write.body };
    // In the foreground, the pods of a Job have stopped before its successor starts.
    if (live && runsOnce(ref)) await this.writer.deleteAndWait(ref, live, 'Foreground');
    if (!live || runsOnce(ref) || verb !== 'create') return this.forward(request, body);
    // Any other object may hold what somebody has added to it since, such as a key in a Secret.
    const patch = updatePatchOf({ desired: body as KubeObject, live, earlier: this.rules.update?.earlier(ref) ?? [] });
    return this.forward(asPatch({ ...request, path: `${request.path}/${encodeURIComponent(ref.name)}` }), patch);
  }

  private async update(
    request: HelmRequest,
    write: HelmWrite,
    rules: NonNullable<WriteRules['update']>,
    tries = 1,
  ): Promise<HelmResponse> {
    const { verb, ref } = write;
    const known = { live: write.live as KubeObject, earlier: rules.earlier(ref) };
    const yieldIfDue = timeSlices();
    await yieldIfDue();
    const desired = await updatedObjectOf({ ...known, desired: write.body }, rules);
    await yieldIfDue();
    const patch = updatePatchOf({ ...known, desired });
    await yieldIfDue();
    const sendWhole = (): Promise<HelmResponse> => this.send(request, { ...write, body: desired });
    const sendPatch = (): Promise<HelmResponse> =>
      this.send(asPatch(request), { ...write, verb: 'patch', body: patch });

    let response: HelmResponse;
    if (verb === 'apply') {
      // Server-side apply cannot remove a key that came from `stringData`, nor another manager's field that excludes ours.
      const dropsKeys = isSecret(ref) && Object.values(patch.data ?? {}).includes(null);
      response = await (dropsKeys ? sendPatch() : sendWhole());
      if (codeOf(response) === 422 && !dropsKeys) response = await after(response, sendPatch);
      else if (!dropsKeys) return withObjectNamed(response, ref);
      if (codeOf(response) < 300) response = await after(response, sendWhole);
    } else {
      response = await (rules.replaces ? sendWhole() : sendPatch());
    }
    const live = codeOf(response) === 409 && tries < MAX_TRIES && (await this.scope.client.get(request.path));
    if (!live) return withObjectNamed(response, ref);
    return after(response, () => this.update(request, { ...write, live }, rules, tries + 1));
  }

  private async send(request: HelmRequest, write: Omit<Write, 'by'>): Promise<HelmResponse> {
    const { body = {}, live } = await this.check(write);
    return Object.keys(body).length > 0 ? this.forward(request, body) : { code: 200, json: live ?? write.body };
  }

  /** After a wait, the guard has to see the object as it is then. */
  private check({ live, ...write }: Omit<Write, 'by'>): ReturnType<ReleaseWriter['check']> {
    const known = [live];
    return untilDone(() => this.writer.check({ ...write, live: known.pop() }));
  }
}

function asPatch(request: HelmRequest): HelmRequest {
  const { force, ...query } = request.query ?? {};
  return { ...request, method: 'PATCH', query, headers: { ...request.headers, 'Content-Type': PATCH_TYPES.merge } };
}

function codeOf(response: HelmResponse): number {
  return 'json' in response ? response.code : (response.statusCode ?? 502);
}

/** Drops a response in favour of the next one. */
function after(response: HelmResponse, next: () => Promise<HelmResponse>): Promise<HelmResponse> {
  if (!('json' in response)) response.resume();
  return next();
}

/** Helm's error about a replacement does not say which object it means, nor does that of a webhook. */
async function withObjectNamed(response: HelmResponse, { kind, name }: ObjectRef): Promise<HelmResponse> {
  if ('json' in response || codeOf(response) < 400) return response;
  const { code, message } = ApiError.fromResponse(codeOf(response), await readBody(response));
  return failure(code, `cannot patch "${name}" with kind ${kind}: ${message}`);
}
