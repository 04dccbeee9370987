import { expect, test } from 'vitest';
import { afterReconciles, countOf, project } from '../support/project.ts';
import { writeFiles } from '../support/repository.ts';

/** `loops` makes the template run for hours, `mebibytes` makes it render that much, and `doublings` makes it use memory. */
const COSTLY_TEMPLATE = `
{{- $items := until (int .Values.loops) }}{{ range $items }}{{ range $items }}{{ range $items }}{{ end }}{{ end }}{{ end }}
{{- $text := "x" }}{{ range until (int .Values.doublings) }}{{ $text = cat $text $text }}{{ end }}
{{- range $index := until (mul 2 (int .Values.mebibytes) | int) }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $.Release.Name }}-{{ $index }}}, data: {a: {{ repeat 524288 "x" }}}}
{{- end }}
`;

async function costlyProject(watch, args = []) {
  const fixture = await project({ App: watch });
  writeFiles(fixture.chart, { 'templates/costly.yaml': COSTLY_TEMPLATE });
  return { fixture, operator: await fixture.start({ args }) };
}

test('templates that never end do not keep another resource waiting, and a corrected spec stops them', async () => {
  const { fixture } = await costlyProject({}, ['--max-concurrent-reconciles=1']);
  const endless = await Promise.all(['a', 'b'].map((name) => fixture.apply(name, { loops: 20_000 })));
  await Promise.any(endless.map((app) => app.shows('Ready', 'Installing')));
  await (await fixture.apply('other')).ready(1);
  await Promise.all(endless.map((app) => app.edit({ loops: 2 })));
  await Promise.all(endless.map((app) => app.ready(1)));
});

test('a template that never ends is stopped at the timeout, and is not tried again after a restart', async () => {
  const { fixture, operator } = await costlyProject({ timeout: '2s' });
  const app = await fixture.apply('endless', { loops: 20_000 });
  expect(await app.shows('Stalled', 'RetriesExhausted')).toMatch(/one try.*did not finish rendering .* 2s/);
  expect(await app.revisions()).toEqual([]);

  await operator.stop();
  const next = await fixture.start({ args: ['--reconcile-period', '1s'] });
  await afterReconciles(next, app);
  expect(await countOf(next, 'chartwright_actions_total')).toBe(0);
});

test('a template that needs too much memory fails its own resource', async () => {
  const { fixture } = await costlyProject({}, ['--max-helm-memory=150Mi']);
  const [greedy, other] = await Promise.all([fixture.apply('greedy', { doublings: 30 }), fixture.apply('other')]);
  expect(await greedy.shows('Stalled', 'RetriesExhausted')).toMatch(/more than 150Mi of memory.*--max-helm-memory/);
  await other.ready(1);
});

test('a manifest over the size limit is refused before anything is written, and an edit recovers', async () => {
  const { fixture } = await costlyProject({});
  const app = await fixture.apply('large');
  await app.ready(1);
  await app.edit({ mebibytes: 70 });
  expect(await app.shows('Ready', 'ReleaseTooLarge')).toContain('the limit of 64 MiB');
  expect(await app.revisions()).toEqual(['1 deployed']);
  expect(await fixture.get('ConfigMap', 'large-0')).toBeUndefined();
  await app.edit({ mebibytes: 1 });
  await app.ready(2);
});
