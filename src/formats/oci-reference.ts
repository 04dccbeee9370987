export interface OciReference {
  /** With its port. */
  host: string;
  repository: string;
  tag?: string;
  digest?: string;
}

const REFERENCE =
  /^oci:\/\/((?:[\w.-]+|\[[\da-f:]+\])(?::\d{1,5})?)((?:\/[a-z0-9][a-z0-9._-]*)+)\/?(?::(\w[\w.+-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?$/;

/** `oci://host/path[:tag][@sha256:…]`. A tag cannot hold `+`, so Helm stores it as `_`. */
export function parseOciReference(text: string): OciReference | undefined {
  const [, host, path, tag, digest] = REFERENCE.exec(text) ?? [];
  if (!host || !path || !URL.canParse(`https://${host}`)) return undefined;
  return { host, repository: path.slice(1), tag: tag?.replaceAll('+', '_'), digest };
}
