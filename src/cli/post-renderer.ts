// The program that helm runs as its post-renderer. src/helm/post-renderer.ts describes the folder that it is given.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { messageOf } from '../formats/errors.ts';
import { parseJson } from '../formats/json.ts';
import type { PostRendererInput, PostRendererReport } from '../helm/post-renderer.ts';
import { doubtfulScalarsOf, postRender } from '../objects/patches/post-render.ts';
import type { PostRender } from '../watches/patches.ts';

const [folder = ''] = process.argv.slice(2);
const report = (content: PostRendererReport): void =>
  writeFileSync(path.join(folder, 'report.json'), JSON.stringify(content));

try {
  const request = parseJson(readFileSync(path.join(folder, 'request.json'), 'utf8')) as PostRendererInput;
  const { release, whitespace } = request;
  const rendered = await text(process.stdin);
  const doubtfulScalars = whitespace ? [] : doubtfulScalarsOf(rendered);
  if (doubtfulScalars.length > 0) {
    report({ doubtfulScalars });
    process.exitCode = 1;
  } else {
    const { manifest, unmatched } = postRender(rendered, request.postRender as PostRender, release, whitespace);
    report({ unmatched });
    // Helm 4 takes an empty output for a failure.
    process.stdout.write(manifest || '# No objects\n');
  }
} catch (error) {
  report({ error: messageOf(error) });
  process.exitCode = 1;
}
