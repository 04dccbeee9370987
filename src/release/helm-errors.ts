// Turns an error of helm into a failure: what status says about it, and whether trying again can help. The patterns are
// checked against the output of Helm 3 and Helm 4 in test/e2e/helm-errors.test.ts.

import { Refusal, type Reason } from '../api/reasons.ts';
import type { Failure, FailureCause } from '../api/status.ts';
import { messageOf, shorten } from '../formats/errors.ts';
import { HelmStopped, LimitExceeded, ManifestTooLarge } from '../helm/errors.ts';
import { RecordTooLarge } from '../helm/records.ts';
import { maskQuotedData, type Mask } from '../redact/mask.ts';
import { ALWAYS_PROTECTED, overlap } from '../watches/kinds.ts';

export const MAX_ERROR_LENGTH = 900;

/** The API server's words for a field that cannot be changed once the object exists. */
const IMMUTABLE = /is immutable|may not change|cannot change|Forbidden: (pod )?updates /;
/** The kind, the name and the first field of an object that the API server calls invalid. */
const INVALID_FIELD = /(\w{1,63})(?:\.[\w.-]{1,253})? "([^"]{1,253})" is invalid: \[?([^\s:]{1,200}):/;

interface KnownError {
  /** Errors can quote a tenant's text, so a pattern must not contain an unbounded repetition. */
  patterns: RegExp[];
  cause?: FailureCause;
  reason?: Reason;
  /** Shown in front of helm's text. */
  advice?: string;
}

/** The first entry that matches is used. */
const KNOWN_ERRORS: KnownError[] = [
  {
    patterns: [
      /^(parse|execution) error (at|in) /,
      /^(template: |YAML parse error on |values don't meet the specifications)/,
      /^cannot patch the chart's objects: /,
      // Helm 4 starts a template's error with its file and position.
      /^[^\s:]{1,500}\/templates\/[^\s:]{1,500}:\d/,
    ],
    cause: 'template',
  },
  {
    patterns: [/current release manifest/],
    reason: 'RemovedApi',
    advice: 'The stored manifest names an API that the cluster no longer serves.',
  },
  {
    patterns: [
      /Secret "sh\.helm\.release\.[^"]{1,300}" is invalid: data: Too long/,
      /^create: failed to create: .{0,200}(too large|larger than max)/i,
    ],
    cause: 'permanent',
    reason: 'ReleaseTooLarge',
    advice:
      'The chart, values and manifest together do not fit the 1 MiB of a release record. Leave files out with .helmignore, or move large values out.',
  },
  // The API server calls these invalid too, but whoever holds the address or owns the policy can let them through.
  { patterns: [/is already allocated/, /ValidatingAdmissionPolicy '/] },
  {
    patterns: [/" is invalid: /, /cannot be handled as a /, /failed to create typed patch object/],
    cause: 'permanent',
  },
  {
    patterns: [
      /is forbidden: User "|attempting to grant RBAC permissions/,
      // From OwnerReferencesPermissionEnforcement: a missing right, or a new CRD that it has not discovered yet.
      /is forbidden: cannot set (an ownerRef|blockOwnerDeletion) /,
      /namespaces "[^"]{1,63}" not found|because it is being terminated|object is being deleted: |no PriorityClass with name/,
      /failed calling webhook|conversion webhook for /,
      /cluster unreachable|the API server at |no longer holds the Lease|still waiting for |dial tcp |connection (reset|lost)|unexpected EOF|: EOF|TLS handshake timeout|i\/o timeout/,
      // During discovery, client-go replaces the message with which the proxy reports a failed request.
      /an error on the server \(/,
      /apiserver is shutting down|currently unable to handle the request|etcdserver: (request timed out|leader changed)/,
      /unable to return a response in the time allotted|request did not complete within|too many requests/i,
    ],
    cause: 'outside',
  },
  {
    patterns: [/timed out waiting for the condition|context deadline exceeded/],
    advice:
      'A hook did not finish within the time limit. Look at its Job or Pod. If it needs longer, raise `timeout` in watches.yaml.',
  },
];

/** `reason` is used unless the error has a more exact one. */
export function explainError(
  error: unknown,
  reason: Reason,
  mask: Mask,
): Pick<Failure, 'reason' | 'message' | 'cause'> {
  // Helm believes that it replaces each object, which the proxy turns into a patch.
  const text = messageOf(error).replaceAll('failed to replace object: ', '');
  if (error instanceof ManifestTooLarge || error instanceof RecordTooLarge)
    return { reason: 'ReleaseTooLarge', message: text, cause: 'permanent' };
  if (error instanceof LimitExceeded) return { reason, message: text, cause: 'permanent' };
  if (error instanceof HelmStopped) return { reason, message: text, cause: 'outside' };
  const known = knownErrorIn(text);
  // It is masked before it is shortened, or half of a secret could remain.
  const oneLine = maskQuotedData(mask(text)).replace(/\s+/g, (space) => (space.includes('\n') ? ' ' : space));
  const advice = known?.advice ?? adviceOnImmutableField(oneLine);
  const message = [advice, shorten(oneLine, MAX_ERROR_LENGTH)].filter(Boolean).join(' ');
  // A conflict ends when the other object goes.
  if (error instanceof Refusal)
    return { reason: error.reason, message, cause: error.reason === 'ReleaseConflict' ? 'outside' : 'permanent' };
  return { reason: known?.reason ?? reason, message, cause: known?.cause };
}

export function isAboutImmutableField(message: string): boolean {
  return IMMUTABLE.test(message);
}

function adviceOnImmutableField(message: string): string | undefined {
  const [, kind, name, field] = (isAboutImmutableField(message) && INVALID_FIELD.exec(message)) || [];
  if (!kind) return undefined;
  const what = `Kubernetes does not allow this change to ${field} of ${kind} ${name}.`;
  if (ALWAYS_PROTECTED.some((other) => overlap(kind, other))) return what;
  const caveat = kind === 'StatefulSet' ? ' Its pods then restart, and its existing claims stay as they are.' : '';
  return `${what} To have the object deleted and created again, add ${kind} to \`recreate\` in watches.yaml.${caveat}`;
}

/** Version 0.1.0 stored no cause in status, so the message of such a failure is asked. */
export function causeOf({ cause, message }: Pick<Failure, 'cause' | 'message'>): FailureCause | undefined {
  return cause ?? knownErrorIn(message)?.cause;
}

function knownErrorIn(text: string): KnownError | undefined {
  return KNOWN_ERRORS.find(({ patterns }) => patterns.some((pattern) => pattern.test(text)));
}
