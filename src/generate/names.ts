/** The resource name of a kind, by the rules of English that API authors follow. */
export function pluralOf(kind: string): string {
  const name = kind.toLowerCase();
  if (/[^aeiou]y$/.test(name)) return `${name.slice(0, -1)}ies`;
  if (/(ss|us|is|x|z|ch|sh)$/.test(name)) return `${name}es`;
  return name.endsWith('s') ? name : `${name}s`;
}

/** `ingress-nginx` gives `IngressNginx`. A kind cannot start with a digit. */
export function kindOf(chartName: string): string {
  const words = chartName.split(/[^A-Za-z0-9]+/);
  return words
    .map((word) => word.charAt(0).toUpperCase() + word.slice(1))
    .join('')
    .replace(/^(?=\d)/, 'Chart');
}

/** The nearest lower-case DNS label. */
export function labelOf(text: string): string {
  return text
    .toLowerCase()
    .split(/[^a-z0-9]+/)
    .filter(Boolean)
    .join('-');
}

export function checkedImage(reference: string | undefined): string | undefined {
  if (reference === undefined || /^[a-z0-9][\w./:-]*(@sha256:[0-9a-f]{64})?$/.test(reference)) return reference;
  throw new Error(`--image must be a reference such as registry.example.org/shop-operator:1.0.0, not "${reference}"`);
}
