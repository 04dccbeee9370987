/** What Go's `os.ExpandEnv` replaces. The last form is an unclosed brace, which it drops. Valid in Go's RE2 as well. */
export const VARIABLE = /\$(?:\{([^}]*)\}|([-*#$@!?0-9]|\w+)|\{)/g;

/** Replaces `$NAME` and `${NAME}`. An unset variable is empty, and nothing escapes a dollar sign. */
export function expandVariables(text: string, environment: NodeJS.ProcessEnv): string {
  return text.replace(VARIABLE, (_match, braced?: string, bare?: string) => {
    const name = braced ?? bare ?? '';
    return Object.hasOwn(environment, name) ? (environment[name] ?? '') : '';
  });
}
