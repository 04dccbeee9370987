import { existsSync, lstatSync, mkdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';

/**
 * A folder inside the workspace. A cleaner of temporary files, such as systemd-tmpfiles, may delete it or its files while
 * the operator runs, so call `ensure` before each use.
 */
export class PrivateFolder {
  private readonly files = new Map<string, string>();
  private parentOwner?: number;

  constructor(readonly path: string) {}

  /** Creates the folder and its kept files, where they are missing. */
  ensure(): void {
    mkdirSync(this.path, { recursive: true, mode: 0o700 });
    // The workspace's name is no longer a secret, so another user may have created it after it was deleted.
    const parent = path.dirname(this.path);
    const { uid } = lstatSync(parent);
    this.parentOwner ??= uid;
    if (uid !== this.parentOwner)
      throw new Error(`the temporary folder ${parent} now belongs to another user. Restart the operator`);
    for (const [file, text] of this.files) {
      if (existsSync(file)) continue;
      mkdirSync(path.dirname(file), { recursive: true });
      writeFileSync(file, text, { mode: 0o600 });
    }
  }

  /** Adds a file that `ensure` writes whenever it is missing, and returns its path. */
  keepFile(name: string, text: string): string {
    const file = path.join(this.path, name);
    this.files.set(file, text);
    return file;
  }
}
