import { afterFile } from './clean-up.ts';
import { kubectl } from './cluster.ts';
import type { Namespace } from './namespace.ts';
import type { Operator } from './operator.ts';

interface ServiceAccount {
  namespace: Namespace;
  name: string;
}

/** Creates a service account that has the sample operator's metrics-reader role. */
export async function allowMetrics({ namespace, name }: ServiceAccount): Promise<void> {
  await namespace.kubectl(['create', 'serviceaccount', name]);
  const subject = `--serviceaccount=${namespace.name}:${name}`;
  const role = '--clusterrole=chartwright-demo-metrics-reader';
  await kubectl(['create', 'clusterrolebinding', namespace.name, role, subject]);
  afterFile(() => kubectl(['delete', 'clusterrolebinding', namespace.name]));
}

/**
 * Requests the metrics from inside the leader's pod with a service account's token, and returns the status code and the
 * body. The default host is the metrics Service, for which any replica may answer.
 */
export async function metricsAs(
  { namespace, name }: ServiceAccount,
  operator: Operator,
  host = `chartwright-demo-metrics-service.${operator.namespace.name}.svc`,
): Promise<string> {
  const token = await namespace.kubectl(['create', 'token', name]);
  const script = `
    const options = { rejectUnauthorized: false, headers: { authorization: 'Bearer ${token}' } };
    https.get('https://${host}:8443/metrics', options, (response) => {
      console.log(response.statusCode);
      response.pipe(process.stdout);
    });`;
  return operator.execInLeader('node', '--eval', script);
}
