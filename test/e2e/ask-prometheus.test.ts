import { readFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { freePort } from '../../src/sandbox/ports.ts';
import { operationsProject } from '../support/operations.ts';
import { serve, writeFiles } from '../support/repository.ts';
import { afterFile, eventually, tempFolder, until } from '../support/tools.ts';

const EXAMPLE = 'examples/ask-prometheus';
const hasPrometheus = !(await execa('prometheus', ['--version'], { reject: false })).failed;

test.skipIf(!hasPrometheus && !process.env.CI)(
  "the example's Job passes only for a release that Prometheus knows to be up",
  async () => {
    const address = `127.0.0.1:${await freePort()}`;
    const [{ operations }] = parse(readFileSync(`${EXAMPLE}/watches.yaml`, 'utf8'));
    const fixture = await operationsProject(operations, {
      templates: { 'ask-prometheus.yaml': readFileSync(`${EXAMPLE}/ask-prometheus.yaml`, 'utf8') },
    });
    const { port } = await serve((request, response) =>
      response.writeHead(request.url === '/up' ? 200 : 500, { 'Content-Type': 'text/plain' }).end(),
    );
    const scrape_configs = ['up', 'down'].map((service) => ({
      job_name: service,
      metrics_path: `/${service}`,
      static_configs: [{ targets: [`127.0.0.1:${port}`], labels: { namespace: fixture.namespace, service } }],
    }));
    const folder = writeFiles(tempFolder(), {
      'config.yaml': stringify({ global: { scrape_interval: '1s' }, scrape_configs }),
    });
    const flags = [
      `--config.file=${path.join(folder, 'config.yaml')}`,
      `--storage.tsdb.path=${folder}/data`,
      `--web.listen-address=${address}`,
    ];
    const prometheus = execa('prometheus', flags, { reject: false });
    afterFile(() => prometheus.kill() && prometheus);
    await fixture.start();

    /** The sandbox runs no containers, so the command of the Job that the operator has made is run here. */
    async function askAbout(name) {
      await (await fixture.apply(name, {})).ready(1);
      const run = await fixture.run(name, name, 'verify', { prometheus: `http://${address}` });
      await run.reaches('Succeeded');
      const [job] = await fixture.list('Job', `chartwright.io/run=${(await run.get()).metadata.uid}`);
      const [{ command, env }] = job.spec.template.spec.containers;
      const options = { env: Object.fromEntries(env.map((each) => [each.name, each.value])), reject: false };
      return () => execa(command[0], command.slice(1), options);
    }
    const [up, down, unknown] = await Promise.all(['up', 'down', 'unknown'].map(askAbout));
    await until(
      async () => (await (await fetch(`http://${address}/api/v1/query?query=up`)).json()).data.result.length === 2,
    );
    // One scrape that has timed out on a busy machine fails the query for its range of two minutes.
    await eventually(async () => expect(await up()).toMatchObject({ exitCode: 0 }), { timeout: 180_000 });
    for (const ask of [down, unknown])
      expect(await ask()).toMatchObject({ exitCode: 1, stdout: expect.stringMatching(/^No series/) });
    prometheus.kill();
    await prometheus;
    expect((await up()).failed).toBe(true);
  },
);
