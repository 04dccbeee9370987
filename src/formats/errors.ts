/** The message of a caught value, which JavaScript does not guarantee to be an Error. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Cuts out the middle, because a Go error starts with what was tried and ends with the cause. */
export function shorten(text: string, maxLength: number): string {
  if (text.length <= maxLength) return text;
  const half = Math.floor((maxLength - 3) / 2);
  return `${text.slice(0, half)} … ${text.slice(-half)}`;
}

/** Puts a full stop between the messages, unless one already ends its sentence, as text from a user or a cluster may. */
export function joinSentences(messages: string[]): string {
  return messages
    .map((text, index) => (index === messages.length - 1 || /[.!?]$/.test(text) ? text : `${text}.`))
    .join(' ');
}
