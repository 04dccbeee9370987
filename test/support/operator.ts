import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { freePort, LOOPBACK } from '../../src/sandbox/ports.ts';
import { stopLater, tempFolder, tools, until } from './tools.ts';

const QUOTED_LOG_LINES = 40;

/** The operators that ran during the current test. Their last log lines are printed if the test fails. */
const recent = new Set();

export function printLogsIfFailed({ task }) {
  for (const operator of recent) {
    if (task.result?.state === 'fail') console.error(`Operator ${operator.pid} last wrote:\n${tailOf(operator)}`);
    if (!operator.running) recent.delete(operator);
  }
}

/** Starts `chartwright run` as a separate process, which is stopped after the test or its file. */
export async function startOperator({ cluster, watchesFile, args = [], env, helm, cwd, kubeconfig, ready = true }) {
  const probeAddress = `${LOOPBACK}:${await freePort()}`;
  const metricsAddress = `${LOOPBACK}:${await freePort()}`;
  const flags = [
    ...(watchesFile ? ['--watches-file', watchesFile] : []),
    ...['--helm-binary', helm ?? tools.helm3],
    ...['--health-probe-bind-address', probeAddress],
    ...['--metrics-bind-address', metricsAddress],
    // afterReconciles reads a debug line and its timestamp. A flag in `args` comes later, and so overrides these.
    ...['--zap-log-level', 'debug'],
    ...['--zap-time-encoding', 'rfc3339nano'],
  ];
  const environment = {
    PATH: process.env.PATH,
    HOME: tempFolder(),
    TMPDIR: tempFolder(),
    KUBECONFIG: kubeconfig ?? cluster?.kubeconfig,
    ...env,
  };
  const child = spawn(process.execPath, [tools.chartwright, 'run', ...flags, ...args], { cwd, env: environment });
  const { lines, logs } = record(child);
  const exited = once(child, 'close').then(([code]) => code);
  const signal = (name) => {
    child.kill(name);
    return exited;
  };

  const operator = {
    pid: child.pid,
    tmpdir: environment.TMPDIR,
    probeAddress,
    metricsAddress,
    logs,
    /** Resolves with the exit code, which is null if a signal killed the process. */
    exited,
    running: true,
    output: () => lines.join('\n'),
    metrics: async () => (await fetch(`http://${metricsAddress}/metrics`)).text(),
    probe: async (path) => (await fetch(`http://${probeAddress}${path}`)).status,
    signal,
    stop: () => signal('SIGTERM'),
    kill: () => signal('SIGKILL'),
  };
  void exited.then(() => (operator.running = false));
  recent.add(operator);
  stopLater(() => end(operator));
  if (ready) await untilReady(operator);
  return operator;
}

function record(child) {
  const lines = [];
  const logs = [];
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on('line', (line) => {
      lines.push(line);
      if (line.startsWith('{') && line.endsWith('}')) logs.push(JSON.parse(line));
    });
  }
  return { lines, logs };
}

async function untilReady(operator) {
  const answered = async () => !operator.running || (await operator.probe('/readyz')) === 200;
  const inTime = await until(answered).catch(() => false);
  if (!inTime || !operator.running) throw new Error(`the operator did not become ready:\n${tailOf(operator)}`);
}

/** Sends SIGTERM first, because SIGKILL would leave the operator's helm processes running. */
async function end(operator) {
  const timer = setTimeout(operator.kill, 5000);
  await operator.stop();
  clearTimeout(timer);
}

/** Leaves out the line that ends each reconcile, which with a short period would crowd out all others. */
function tailOf(operator) {
  const lines = operator.output().split('\n');
  return lines
    .filter((line) => !line.includes('"msg":"Reconciled"'))
    .slice(-QUOTED_LOG_LINES)
    .join('\n');
}
