const FIRST_RETRY_MS = 1000;
/** The least time between two polls that `hasten` brings about. */
const HASTENED_MS = 3000;

/** Runs `work` at once and then each period, one run at a time, and sooner while it fails. */
export class PollSchedule {
  private timer?: NodeJS.Timeout;
  private polledAt = 0;
  private dueAt = 0;
  private failures = 0;
  private woken = false;
  private running = false;
  private stopped = false;

  constructor(
    private readonly period: number,
    /** `due` is false for a run that `wake` asked for. Resolves to whether it succeeded, and never rejects. */
    private readonly work: (due: boolean) => Promise<boolean>,
  ) {
    this.plan();
  }

  /** Asks for a run now, which does not count as a poll. */
  wake(): void {
    this.woken = true;
    this.plan();
  }

  hasten(): void {
    this.dueAt = Math.min(this.dueAt, this.polledAt + HASTENED_MS);
    this.plan();
  }

  stop(): void {
    this.stopped = true;
    clearTimeout(this.timer);
  }

  private plan(): void {
    if (this.running || this.stopped) return;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void this.run(), this.woken ? 0 : Math.max(0, this.dueAt - performance.now()));
  }

  private async run(): Promise<void> {
    const due = !this.woken || performance.now() >= this.dueAt;
    this.woken = false;
    this.running = true;
    const succeeded = await this.work(due);
    this.running = false;
    if (due) {
      this.failures = succeeded ? 0 : this.failures + 1;
      this.polledAt = performance.now();
      const wait = succeeded ? this.period : FIRST_RETRY_MS * 2 ** (this.failures - 1);
      this.dueAt = this.polledAt + Math.min(wait, this.period);
    }
    this.plan();
  }
}
