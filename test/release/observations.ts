import { readAnnotations } from '../../src/api/annotations.ts';
import { deletionPolicyOf } from '../../src/data/deletion.ts';
import { FINALIZER } from '../../src/release/resource.ts';

export const NOW = Date.parse('2030-01-01T00:00:00Z');
export const MINUTE = 60_000;
export const OLD = { chart: 'c1', chartVersion: '1.0.0', values: 'v1', spec: 's1', watchValues: 'w1', source: '' };
export const NEW = { ...OLD, values: 'v2', spec: 's2' };

export const WATCH = {
  group: 'example.test',
  kind: 'App',
  timeout: 5 * MINUTE,
  rollbackOnFailure: true,
  drift: { mode: 'repair' },
  dataProtection: 'hold',
  rotatingSecrets: [],
  allowNamespaces: [],
  protectedKinds: [],
  deletionPolicy: 'delete',
  test: false,
  operations: [],
  upgrades: [],
};

export function revision(number, status, more = {}) {
  return {
    release: 'app',
    number,
    status,
    origin: 'deploy',
    operatorId: 'us',
    inputs: OLD,
    createdAt: NOW,
    modifiedAt: NOW,
    ...more,
  };
}

export function failure(more = {}) {
  return {
    attempt: 'a',
    count: 1,
    time: new Date(NOW).toISOString(),
    reason: 'UpgradeError',
    message: 'refused',
    revision: 2,
    ...more,
  };
}

export function report(more = {}) {
  return { object: { ref: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' } }, drift: [], ...more };
}

/** Observes a healthy release at revision 1, except for the fields given. `wanted: null` means that the chart is missing. */
export function observation({
  annotations,
  metadata,
  watch,
  wanted = OLD,
  wait,
  reports = [report()],
  hasLeftovers,
  ...more
} = {}) {
  const history = more.history ?? [revision(1, 'deployed')];
  const parsed = readAnnotations(
    Object.fromEntries(Object.entries(annotations ?? {}).map(([name, text]) => [`chartwright.io/${name}`, text])),
  );
  const settings = { ...WATCH, ...watch };
  const good = history.findLast(({ status }) => status === 'deployed');
  const deployed = {
    revision: good?.number,
    chart: { name: 'app', version: '1.0.0' },
    notes: '',
    objects: [],
    hooks: [],
    leftoversAreHandled: !hasLeftovers,
    mask: (text) => text,
  };
  return {
    now: NOW,
    operatorId: 'us',
    watch: settings,
    release: { name: 'app', namespace: 'default' },
    target: { chart: {} },
    watchChart: {},
    next: { selection: {} },
    handledRetry: parsed.retry ?? '',
    resource: { metadata: { name: 'app', generation: 1, finalizers: [FINALIZER], ...metadata } },
    status: {},
    annotations: parsed,
    deletionPolicy: deletionPolicyOf(parsed, settings),
    retained: [],
    history,
    ownership: { type: 'ours' },
    desired: wanted ? { inputs: wanted, payload: {}, wait } : { wait },
    failures: {},
    rollout: {},
    live: good && {
      deployed,
      reports,
      outputs: new Map(),
      revision: good,
    },
    ...more,
  };
}
