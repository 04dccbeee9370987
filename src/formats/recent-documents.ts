import type { Json } from './json.ts';
import { loadHelmYaml } from './load-yaml.ts';

const MAX_LENGTH = 2 * 2 ** 20;
/** They may hold secrets, and an idle operator should hold no manifest. */
const KEPT_MS = 2000;

/**
 * One change needs a manifest's documents to be checked, applied and watched, and most of them are those of the revision
 * before. This parses each text once for all of that. Callers share the result, and must not modify it.
 */
export class RecentDocuments {
  private readonly parsed = new Map<string, { documents: Json[]; timer: NodeJS.Timeout }>();
  private length = 0;

  async load(text: string): Promise<Json[]> {
    const known = this.parsed.get(text);
    known?.timer.refresh();
    if (known) return known.documents;
    const documents = await loadHelmYaml(text);
    if (this.length + text.length > MAX_LENGTH || this.parsed.has(text)) return documents;
    const forget = (): void => {
      this.parsed.delete(text);
      this.length -= text.length;
    };
    this.parsed.set(text, { documents, timer: setTimeout(forget, KEPT_MS).unref() });
    this.length += text.length;
    return documents;
  }
}
