import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { execa } from 'execa';

interface CheckoutOptions {
  folder: string;
  environment: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

/**
 * Gives `work` a temporary copy of `folder` as it was at a commit. The whole repository is copied, because watches.yaml may
 * name a chart outside the project. The user's working tree and index stay as they are.
 */
export async function withCheckout<Result>(
  ref: string,
  { folder, environment, signal }: CheckoutOptions,
  work: (copy: string) => Promise<Result>,
): Promise<Result> {
  const git = async (args: string[], variables: NodeJS.ProcessEnv = {}, cwd = folder): Promise<string> => {
    const env = { ...environment, ...variables };
    const result = await execa('git', args, { cwd, env, stdin: 'ignore', cancelSignal: signal, reject: false });
    if (result.failed) throw new Error(`--from needs Git and a repository: ${result.stderr || result.shortMessage}`);
    return result.stdout;
  };
  const [top = '', subfolder = ''] = (await git(['rev-parse', '--show-toplevel', '--show-prefix'])).split('\n');
  const commit = await git(['rev-parse', '--verify', '--end-of-options', `${ref}^{commit}`]).catch((cause: unknown) => {
    throw new Error(`--from names no commit of this repository: "${ref}". A shallow clone may have to fetch it first`, {
      cause,
    });
  });
  const temporary = await mkdtemp(path.join(tmpdir(), 'chartwright-checkout-'));
  try {
    // `git archive` would leave out the files that are marked export-ignore.
    const index = { GIT_INDEX_FILE: path.join(temporary, 'index') };
    const copy = path.join(temporary, 'files');
    await git(['read-tree', commit], index, top);
    await git(['checkout-index', '--all', `--prefix=${copy}/`], index, top);
    return await work(path.join(copy, subfolder));
  } finally {
    await rm(temporary, { recursive: true, force: true });
  }
}
