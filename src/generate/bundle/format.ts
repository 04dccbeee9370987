import semver from 'semver';
import type { KubeObject } from '../../kube/object.ts';
import type { Files } from '../project/files.ts';
import type { Manifest } from '../project/manifests.ts';

export interface BundleFlags {
  format: 'olm' | 'helm';
  version?: string;
  image?: string;
  useImageDigests?: boolean;
  channels?: string;
  defaultChannel?: string;
  replaces?: string;
}

/** What both formats are made from. */
export interface Contents {
  /** The output of kustomize, with the operator's final image. */
  objects: KubeObject[];
  samples: Manifest[];
  /** The operator's image, and then those that its releases run. */
  images: string[];
}

/** The operator in one format, not yet written. */
export interface Output {
  folder: string;
  /** The subfolder that is emptied first, so that an object that left config/ leaves it too. */
  manifestsFolder: string;
  files: Files;
  lines: string[];
  warnings: string[];
}

export function parseVersion(text: string, flag: string): string {
  const version = semver.valid(text);
  if (!version || /[A-Z+]/.test(text)) throw new Error(`${flag} must be a version such as 1.2.3, not "${text}"`);
  return version;
}

/** Puts the text of each object into a file that is named after it. Objects whose file names are equal get a number. */
export function manifestFiles(folder: string, manifests: [KubeObject, string][]): Files {
  const files: Files = new Map();
  for (const [{ kind, metadata }, text] of manifests) {
    // Helm renders no template whose name starts with "_", and packages none that starts with ".".
    const base = `${folder}/${metadata.name.replace(/^[_.]|[^\w.-]/g, '-')}.${kind.toLowerCase()}`;
    let name = `${base}.yaml`;
    for (let count = 2; files.has(name); count++) name = `${base}.${count}.yaml`;
    files.set(name, text);
  }
  return files;
}
