import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';

/**
 * The cache folder of one helm run. Helm asks for the list of APIs again for each object of the old and the new manifest,
 * and client-go's HTTP cache in this folder keeps those requests from the proxy.
 */
export class DiscoveryCache {
  private constructor(readonly folder: string) {}

  static createIn(parent: string): DiscoveryCache {
    const folder = mkdtempSync(path.join(parent, 'discovery-'));
    // In a folder of this name, client-go would keep a file for each API version. Reading those is slower than a request.
    writeFileSync(path.join(folder, 'discovery'), '');
    return new DiscoveryCache(folder);
  }

  clear(): void {
    rmSync(path.join(this.folder, 'http'), { recursive: true, force: true });
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }
}
