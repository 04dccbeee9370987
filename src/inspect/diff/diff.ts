// `chartwright diff` shows what the operator would change. resources.ts finds the resources to compare, predict.ts runs
// the operator's own decision for each, compare.ts masks the result, and report.ts prints it. Nothing in the cluster is
// changed.

import { oneLine } from '../terminal.ts';
import { compareAll } from './compare.ts';
import { readDocuments } from './documents.ts';
import { withContext, type ContextOptions } from './open.ts';
import { report, type DiffCounts, type ReportOptions } from './report.ts';
import { liveResources, resourcesInFiles } from './resources.ts';
export interface DiffOptions extends ContextOptions, ReportOptions {
  /** If there are none, every live resource is compared. */
  files: string[];
  stdin: AsyncIterable<Buffer>;
  namespace?: string;
  allNamespaces?: boolean;
}

/** Prints what the operator would change if it were given these files, watches and charts. */
export async function showDiff(options: DiffOptions): Promise<DiffCounts> {
  const { files, stdin } = options;
  const onWarning = (message: string): void => options.warn(`warning: ${oneLine(message)}`);
  const documents = files.length > 0 ? await readDocuments(files, stdin) : undefined;
  return withContext(options, async (context, contextNamespace) => {
    const scope = { ...options, contextNamespace, onWarning };
    const entries = await (documents ? resourcesInFiles(documents, context, scope) : liveResources(context, scope));
    if (entries.length === 0) onWarning('there is no resource of a watched kind to compare');
    return report(compareAll(entries, context), options);
  });
}
