import path from 'node:path';
import { ESLint } from 'eslint';
import { expect, test } from 'vitest';

const ROOT = path.join(import.meta.dirname, '../..');
const TEXT = `import type { KubeClient } from '../kube/client.ts';

export async function write(api: KubeClient, names: Set<string>): Promise<void> {
  await api.get('/');
  names.delete('a');
  await api.delete('/');
  await api.impersonating('user').patch('/', {});
}
`;

test('ESLint refuses a write that does not pass the guard, whatever the client is called', async () => {
  const eslint = new ESLint({ cwd: ROOT });
  const linesIn = async (file) => {
    const [{ messages }] = await eslint.lintText(TEXT, { filePath: path.join(ROOT, file) });
    return messages.map(({ line, ruleId }) => `${line} ${ruleId}`);
  };
  expect(await linesIn('src/data/missing.ts')).toEqual([
    '6 chartwright/guarded-writes',
    '7 chartwright/guarded-writes',
  ]);
  expect(await linesIn('src/guard/writer.ts')).toEqual([]);
});
