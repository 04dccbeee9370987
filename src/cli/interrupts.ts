/** Returns a signal that Ctrl-C aborts, in place of ending the process, so that a command can clean up first. */
export function catchInterrupts(): AbortSignal {
  const interrupter = new AbortController();
  // The handlers stay installed after the first signal. npm forwards the terminal's signal, so it arrives twice, and the
  // second one must not interrupt the clean-up.
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupter.abort());
  // Writing fails when the reader of a pipe, such as `head`, has exited.
  process.stdout.on('error', () => interrupter.abort());
  return interrupter.signal;
}
