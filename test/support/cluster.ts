import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { execa } from 'execa';
import { inject } from 'vitest';
import { TUNING } from '../../src/helm/binary.ts';
import { clientFor, ControlPlane } from '../../src/sandbox/control-plane.ts';
import { kubeconfigText } from '../../src/sandbox/layout.ts';
import { afterFile, stopLater, tempFolder, tools, until } from './tools.ts';

/** Returns the control plane that all test files share. A test must keep to its own namespaces and API groups. */
export function sharedCluster() {
  return { ...accessTo(inject('sharedLayout')), isShared: true };
}

/**
 * Starts a separate control plane that a test may break or restart. It is stopped after the test or its file.
 */
export async function ownCluster(options = {}) {
  const plane = await ControlPlane.start({ servers: inject('servers'), ...options });
  stopLater(() => plane.stop());
  return {
    ...accessTo(plane.layout),
    stopApiServer: () => plane.stopApiServer(),
    stopControllers: () => plane.stopControllers(),
    startControllers: () => plane.startControllers(),
    startApiServer: () => plane.startApiServer(),
    stop: () => plane.stop(),
  };
}

function accessTo({ server, certificate, kubeconfigs, audit }) {
  const kubeconfig = kubeconfigs.admin;
  const client = clientFor(kubeconfig);
  afterFile(() => client.close());
  const home = tempFolder();
  // This environment keeps the user's own kubeconfig and Helm settings away from kubectl and helm.
  const env = { PATH: process.env.PATH, HOME: home, KUBECONFIG: kubeconfig, ...TUNING };
  const run = async (file, args, input = '') => (await execa(file, args, { input, env, extendEnv: false })).stdout;

  return {
    kubeconfig,
    server,
    certificate,
    client,
    auditLog: audit.log,
    kubectl: (args, { input } = {}) => run(tools.kubectl, args, input),
    helm: (args, { input, binary = tools.helm3 } = {}) => run(binary, args, input),

    async namespace() {
      const name = `test-${randomBytes(5).toString('hex')}`;
      await client.create('/api/v1/namespaces', { metadata: { name } });
      await until(() => client.get(`/api/v1/namespaces/${name}/serviceaccounts/default`), { interval: 20 });
      return name;
    },

    /** Writes a kubeconfig for a service account, which must already exist, and returns its path. */
    async kubeconfigFor(namespace, serviceAccount) {
      const tokenPath = `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccount}/token`;
      const { status } = await client.create(tokenPath, { spec: {} });
      const file = path.join(tempFolder(), 'kubeconfig');
      await writeFile(file, kubeconfigText({ server, certificate, namespace, token: status.token }), { mode: 0o600 });
      return file;
    },
  };
}
