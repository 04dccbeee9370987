import { randomBytes } from 'node:crypto';
import { cp, readFile, rename, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { stringify } from 'yaml';
import { ignoring } from '../../src/kube/api-error.ts';
import { sharedCluster } from './cluster.ts';
import { startOperator } from './operator.ts';
import { afterFile, tempFolder, until } from './tools.ts';

export const WORKBENCH = path.join(import.meta.dirname, '../charts/workbench');

const BUILT_IN = {
  ConfigMap: '/api/v1/namespaces/*/configmaps',
  Secret: '/api/v1/namespaces/*/secrets',
  Service: '/api/v1/namespaces/*/services',
  Pod: '/api/v1/namespaces/*/pods',
  Event: '/api/v1/namespaces/*/events',
  ServiceAccount: '/api/v1/namespaces/*/serviceaccounts',
  PersistentVolumeClaim: '/api/v1/namespaces/*/persistentvolumeclaims',
  Deployment: '/apis/apps/v1/namespaces/*/deployments',
  StatefulSet: '/apis/apps/v1/namespaces/*/statefulsets',
  Job: '/apis/batch/v1/namespaces/*/jobs',
  HorizontalPodAutoscaler: '/apis/autoscaling/v2/namespaces/*/horizontalpodautoscalers',
  Role: '/apis/rbac.authorization.k8s.io/v1/namespaces/*/roles',
  RoleBinding: '/apis/rbac.authorization.k8s.io/v1/namespaces/*/rolebindings',
  ClusterRole: '/apis/rbac.authorization.k8s.io/v1/clusterroles',
  ClusterRoleBinding: '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings',
  CustomResourceDefinition: '/apis/apiextensions.k8s.io/v1/customresourcedefinitions',
};

export const ALL_VERBS = ['get', 'list', 'watch', 'create', 'update', 'patch', 'delete'];

export function crdFor(
  group,
  kind,
  { scope = 'Namespaced', status = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } } = {},
) {
  const plural = `${kind.toLowerCase()}s`;
  const spec = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec, status } } };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, schema, subresources: { status: {} } }],
    },
  };
}

/** Reads and writes objects of one namespace by kind and name. */
export function objectsIn({ client }, namespace) {
  const at = (kind, name = '') => BUILT_IN[kind].replace('*', namespace) + (name && `/${name}`);
  return {
    get: (kind, name) => client.get(at(kind, name)),
    list: (kind, labelSelector?) => client.list(at(kind), { labelSelector }),
    create: (kind, body) => client.create(at(kind), body),
    patch: (kind, name, body, type = 'strategic') => client.patch(at(kind, name), body, { type }),
    delete: (kind, name) => client.delete(at(kind, name)),
  };
}

/**
 * Creates an operator project that has its own API group, namespace and copy of the workbench chart.
 * `kinds` maps each kind to the other keys of its watch. The extra key `crd` holds options for `crdFor`, or is false
 * if the CRD should not be installed.
 */
export async function project(kinds, { cluster = sharedCluster() } = {}) {
  const group = `g${randomBytes(4).toString('hex')}.example.test`;
  const folder = tempFolder();
  const chart = path.join(folder, 'workbench');
  const watchesFile = path.join(folder, 'watches.yaml');
  await cp(WORKBENCH, chart, { recursive: true });
  const namespace = await cluster.namespace();
  if (cluster.isShared) afterFile(() => removeCrds(cluster.client, group));

  async function writeWatches(next, name = 'watches.yaml') {
    const file = path.join(folder, name);
    const watches = Object.entries(next).map(([kind, { crd, ...watch }]) => ({
      group,
      version: 'v1',
      kind,
      chart,
      ...watch,
      // Only the tests of `soak` should wait for it.
      ...(watch.rollout && { rollout: { soak: '0s', ...watch.rollout } }),
    }));
    await writeFile(`${file}.new`, stringify(watches, { version: '1.1' }));
    await rename(`${file}.new`, file);
    return file;
  }

  async function installCrd(kind, options?) {
    const crd = await cluster.client.create(BUILT_IN.CustomResourceDefinition, crdFor(group, kind, options));
    await untilDiscovered(cluster.client, group, crd.spec.names.plural);
  }

  await writeWatches(kinds);
  await Promise.all(Object.entries(kinds).map(([kind, { crd }]) => crd !== false && installCrd(kind, crd)));

  const resource = (name, { kind = Object.keys(kinds)[0], namespace: where = namespace } = {}) =>
    handle({ cluster, group, kind, name, namespace: where, clusterScoped: kinds[kind]?.crd?.scope === 'Cluster' });

  return {
    ...objectsIn(cluster, namespace),
    cluster,
    group,
    namespace,
    folder,
    chart,
    watchesFile,
    writeWatches,
    installCrd,
    resource,
    helm: (args, options?) => cluster.helm([...args, '--namespace', namespace], options),
    start: ({ env, ...options } = {}) =>
      startOperator({ cluster, watchesFile, env: { WATCH_NAMESPACE: namespace, ...env }, ...options }),

    /** Creates a resource. Annotation names without a prefix get `chartwright.io/`. */
    async apply(name, spec?, { annotations, labels, ...where } = {}) {
      const made = resource(name, where);
      await made.create(spec, { annotations: prefixed(annotations), labels });
      return made;
    },

    /**
     * Creates the service account if it is missing, and grants it the RBAC rules in the namespace `where`, or in the
     * whole cluster if `where` is null.
     */
    async grant(account, rules, where = namespace) {
      await objectsIn(cluster, namespace)
        .create('ServiceAccount', { metadata: { name: account } })
        .catch(ignoring(409));
      const kind = where === null ? 'ClusterRole' : 'Role';
      const { create } = objectsIn(cluster, where);
      const { metadata } = await create(kind, { metadata: { generateName: `${namespace}-` }, rules });
      await create(`${kind}Binding`, {
        metadata: { name: metadata.name },
        roleRef: { kind, name: metadata.name },
        subjects: [{ kind: 'ServiceAccount', name: account, namespace }],
      });
    },

    /** Sets the outcome that the simulated node gives the matching pods. With `null` they run normally again. */
    async steerPods(labelSelector, outcome) {
      const { list, patch } = objectsIn(cluster, namespace);
      const pods = await until(async () => (await list('Pod', labelSelector)).at(0) && list('Pod', labelSelector));
      const metadata = { annotations: { 'sandbox.chartwright.io/outcome': outcome } };
      await Promise.all(pods.map((pod) => patch('Pod', pod.metadata.name, { metadata }).catch(ignoring(404))));
    },

    async editChart(file, from, to) {
      const text = await readFile(path.join(chart, file), 'utf8');
      if (!text.includes(from)) throw new Error(`${file} has no "${from}"`);
      await writeFile(path.join(chart, file), text.replace(from, to));
    },
  };
}

/** A new kind is served a moment before the list of APIs has it, which kubectl and helm read. */
export function untilDiscovered(client, group, plural) {
  const headers = { Accept: 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList' };
  return until(async () => {
    const { items } = await client.call({ method: 'GET', path: '/apis', headers });
    const versions = items.find(({ metadata }) => metadata.name === group)?.versions ?? [];
    const isListed = versions.some(({ resources = [] }) => resources.some(({ resource }) => resource === plural));
    return isListed && client.get(`/apis/${group}/v1/${plural}`);
  });
}

/** Every CRD slows the API server and each helm run. No operator is left to finalize its resources. */
async function removeCrds(client, group) {
  for (const { metadata } of await client.list(BUILT_IN.CustomResourceDefinition, { metadataOnly: true })) {
    if (!metadata.name.endsWith(`.${group}`)) continue;
    const crd = `${BUILT_IN.CustomResourceDefinition}/${metadata.name}`;
    await client.delete(crd);
    await client.patch(crd, { metadata: { finalizers: null } }).catch(ignoring(404));
  }
}

/** Returns a ConfigMap for the `extraObjects` value of the workbench chart. */
export function configMap(name, metadata = {}, data = { a: 'b' }) {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, ...metadata }, data };
}

export function clusterRole(name) {
  const rules = [{ apiGroups: [''], resources: ['pods'], verbs: ['get'] }];
  return { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name }, rules };
}

export const KEEP = { annotations: { 'helm.sh/resource-policy': 'keep' } };

export function conditionOf(resource, type) {
  return resource?.status?.conditions?.find((condition) => condition.type === type);
}

/** Returns the sum of the metric's series whose line contains `labels`. The sum is 0 if no series matches. */
export async function countOf(operator, metric, labels = '') {
  const lines = (await operator.metrics())
    .split('\n')
    .filter((line) => line.startsWith(`${metric}{`) && line.includes(labels));
  return lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
}

/**
 * Waits until the operator has run `count` whole reconciles of each of the resources (one, or a list), so that a test
 * can then show that they changed nothing. Something must cause those reconciles, such as a short reconcile period.
 */
export async function afterReconciles(operator, resources, count = 2) {
  const targets = [resources].flat();
  if (targets.length === 0 || !targets.every((target) => target?.kind && target.name)) {
    throw new Error('afterReconciles expects a resource, or a list of at least one, as its second argument');
  }
  // The timestamps decide, because a line that was written before this call may still be in the pipe.
  const calledAt = Date.now();
  const endedSinceCall = ({ kind, namespace, name }) =>
    operator.logs
      .filter(({ msg, ts }) => msg === 'Reconciled' && Date.parse(ts) > calledAt)
      .filter((line) => line.kind === kind && line.namespace === namespace && line.name === name);
  // The first reconcile to end may have begun before this call, so it does not count.
  const remaining = () => targets.filter((target) => endedSinceCall(target).length <= count);
  await until(() => remaining().length === 0).catch(() => {
    const names = remaining().map(({ kind, name }) => `${kind} ${name}`);
    throw new Error(`The operator did not reconcile ${names.join(', ')} ${count} more times. Is the period short?`);
  });
}

function prefixed(annotations = {}) {
  return Object.fromEntries(
    Object.entries(annotations).map(([name, text]) => [name.includes('/') ? name : `chartwright.io/${name}`, text]),
  );
}

function handle({ cluster, group, kind, name, namespace, clusterScoped }) {
  const { client } = cluster;
  const collection = `/apis/${group}/v1${clusterScoped ? '' : `/namespaces/${namespace}`}/${kind.toLowerCase()}s`;
  const url = `${collection}/${name}`;
  const objects = objectsIn(cluster, namespace);

  async function waitFor(check, what = check) {
    let last;
    const matches = async () => (last = await client.get(url)) && check(last) && last;
    return until(matches, { interval: 50 }).catch(() => {
      throw new Error(`${kind} ${name} never had ${what}. Its status: ${JSON.stringify(last?.status, null, 1)}`);
    });
  }
  const isCurrent = (resource) => resource.status?.observedGeneration === resource.metadata.generation;

  return {
    kind,
    namespace: clusterScoped ? undefined : namespace,
    name,
    url,
    waitFor,
    get: () => client.get(url),
    create: (spec, metadata?) =>
      client.create(collection, { apiVersion: `${group}/v1`, kind, metadata: { name, ...metadata }, spec }),
    patch: (body) => client.patch(url, body),
    edit: (spec) => client.patch(url, { spec }),
    replaceSpec: (spec) => client.patch(url, [{ op: 'add', path: '/spec', value: spec }], { type: 'json' }),
    annotate: (annotations) => client.patch(url, { metadata: { annotations: prefixed(annotations) } }),
    startDeleting: (propagationPolicy = 'Background') =>
      client.call({ method: 'DELETE', path: url, body: { propagationPolicy } }),
    gone: () => until(async () => !(await client.get(url)), { interval: 50 }),
    async delete(propagationPolicy?) {
      await this.startDeleting(propagationPolicy);
      await this.gone();
    },

    /** Waits until the resource is Ready at its current generation, and at `revision` if one is given. */
    ready: (revision?) =>
      waitFor((resource) => {
        const atRevision = revision === undefined || resource.status?.deployedRelease?.revision === revision;
        return isCurrent(resource) && atRevision && conditionOf(resource, 'Ready')?.status === 'True';
      }, `Ready at revision ${revision}`),

    /** Waits until a change is held, and approves it. */
    async approve() {
      const { status } = await waitFor((resource) => isCurrent(resource) && resource.status.pendingApproval);
      await this.annotate({ approve: status.pendingApproval.token });
      return this;
    },

    /** Waits for a condition with that reason at the current generation, and resolves with its message. */
    async shows(type, reason, pattern = /(?:)/) {
      const matches = (resource) =>
        conditionOf(resource, type)?.reason === reason && pattern.test(conditionOf(resource, type).message);
      return conditionOf(
        await waitFor((resource) => isCurrent(resource) && matches(resource), `${type} ${reason} ${pattern}`),
        type,
      ).message;
    },

    /** Returns the number and status of each revision, oldest first, such as `1 superseded`. */
    async revisions(release = name) {
      const records = await objects.list('Secret', `owner=helm,name=${release}`);
      const labels = records.map(({ metadata }) => metadata.labels).sort((left, right) => left.version - right.version);
      return labels.map(({ version, status }) => `${version} ${status}`);
    },

    /** Returns the reasons of the events so far for any object with this name. */
    events: async () =>
      (await objects.list('Event'))
        .filter(({ involvedObject }) => involvedObject.name === name)
        .map(({ reason }) => reason),

    /** Waits for an event with that reason, and resolves with its message. */
    async event(reason, pattern = /(?:)/) {
      const matches = (event) =>
        event.involvedObject.name === name && event.reason === reason && pattern.test(event.message);
      return (await until(async () => (await objects.list('Event')).find(matches))).message;
    },
  };
}
