import type { Logger } from 'pino';
import { messageOf } from '../../formats/errors.ts';
import type { CacheUser, Ready } from '../cache.ts';
import type { Chart, ChartChoice, ChartFeed } from '../chart.ts';
import { MOST_PINS, refusePin } from '../pins.ts';
import { Puller, type PullOptions } from './puller.ts';
import { PollSchedule } from './schedule.ts';

type Options = PullOptions & { pollPeriod: number; log: Logger; onChange: () => void };

/** Something that was asked of the feed, and is kept answered from then on. */
interface Question {
  pin?: string;
  recall?: { digest: string; version: string };
  answer: ChartChoice;
  askedAt: number;
}

const LOADING: ChartChoice = { state: 'loading' };
/** A pin that nobody has asked about for this long no longer keeps its chart in the cache. */
const PIN_LIFE_MS = 3_600_000;

/** Polls a repository or registry. A failure leaves every good answer as it is. */
export class RemoteFeed implements ChartFeed, CacheUser {
  problem: string | undefined;
  private readonly newest: Question = { answer: LOADING, askedAt: Infinity };
  private readonly questions = new Map<string, Question>();
  private readonly recalled = new Set<string>();
  /** The outcome of each version's pull since the last listing. */
  private readonly pulled = new Map<string, Ready | Error | undefined>();
  private readonly stopped = new AbortController();
  private readonly puller: Puller;
  private readonly schedule: PollSchedule;
  private listingFault?: Error;

  constructor(private readonly options: Options) {
    this.puller = new Puller({ ...options, signal: this.stopped.signal });
    this.schedule = new PollSchedule(options.pollPeriod, (due) => this.refresh(due));
    options.cache.users.add(this);
  }

  choose(pin?: string): ChartChoice {
    if (pin === undefined) return this.newest.answer;
    return this.ask(`pin ${pin}`, () => ({
      pin,
      answer: refusePin(pin, this.options.range) ?? this.alreadyPulled(pin),
    }));
  }

  recall({ digest, version }: { digest: string; version: string }): ChartChoice {
    const ready = this.options.cache.recall(digest);
    if (!ready) return this.ask(`digest ${digest}`, () => ({ recall: { digest, version }, answer: LOADING }));
    this.recalled.add(digest);
    return ready;
  }

  use<Result>(chart: Chart, work: () => Promise<Result>): Promise<Result> {
    return this.options.cache.use(chart, work);
  }

  stop(): void {
    this.stopped.abort();
    this.schedule.stop();
    this.options.cache.release(this);
  }

  held(): Chart[] {
    const recent = [this.newest, ...this.questions.values()].filter(
      ({ askedAt }) => Date.now() - askedAt < PIN_LIFE_MS,
    );
    return recent.flatMap(({ answer }) => ('chart' in answer ? answer.chart : []));
  }

  onEvicted(chart: Chart): void {
    let changed = this.recalled.delete(chart.digest);
    for (const [version, outcome] of this.pulled)
      if (outcome && 'chart' in outcome && outcome.chart === chart) this.pulled.delete(version);
    for (const [key, { answer }] of this.questions) {
      if ('chart' in answer && answer.chart === chart) changed = this.questions.delete(key);
    }
    if (changed) this.options.onChange();
  }

  private ask(key: string, pose: () => Omit<Question, 'askedAt'>): ChartChoice {
    const known = this.questions.get(key);
    const question = known ?? { ...pose(), askedAt: 0 };
    question.askedAt = Date.now();
    // Inserted anew, so that the first key is always the one asked longest ago.
    this.questions.delete(key);
    this.questions.set(key, question);
    if (this.questions.size > MOST_PINS) this.questions.delete(this.questions.keys().next().value as string);
    if (!known && question.answer === LOADING) this.schedule.wake();
    return question.answer;
  }

  private alreadyPulled(pin: string): ChartChoice {
    const version = this.puller.pick(pin);
    const outcome = typeof version === 'string' ? this.pulled.get(version) : undefined;
    return outcome && 'chart' in outcome ? outcome : LOADING;
  }

  /** Resolves to whether all went well. Between polls it answers only new questions, from the last listing. */
  private async refresh(due: boolean): Promise<boolean> {
    if (due) {
      this.listingFault =
        (await this.puller.list().then(
          () => this.pulled.clear(),
          (error: Error) => error,
        )) ?? undefined;
      const outcome = await this.answer(this.newest);
      const problem = (this.listingFault ?? (outcome instanceof Error ? outcome : undefined))?.message;
      if (this.stopped.signal.aborted) return true;
      const changed = this.settle(this.newest, outcome);
      if (changed || problem !== this.problem) this.announce(problem);
    }
    for (const question of [...this.questions.values()]) {
      if (!due && question.answer !== LOADING) continue;
      const outcome = await this.answer(question);
      if (this.stopped.signal.aborted) return true;
      if (this.settle(question, outcome)) this.options.onChange();
      // The version may have been published since the last listing.
      if (!due && question.answer.state !== 'ready') this.schedule.hasten();
    }
    return !this.listingFault && ![...this.pulled.values()].some((outcome) => outcome instanceof Error);
  }

  private async answer({ pin, recall, answer }: Question): Promise<ChartChoice | Error> {
    const refusal = pin === undefined ? undefined : refusePin(pin, this.options.range);
    if (refusal) return refusal;
    if (answer.state === 'ready' && (recall || this.listingFault)) return answer;
    const version = recall?.version ?? this.puller.pick(pin);
    if (typeof version !== 'string') return this.listingFault ?? version ?? LOADING;
    if (!this.pulled.has(version))
      this.pulled.set(version, await this.puller.pull(version).catch((error: Error) => error));
    const outcome = this.pulled.get(version);
    if (!outcome)
      return this.listingFault ?? { state: 'unavailable', message: `${this.puller.name} has no version ${version}` };
    if (outcome instanceof Error || !recall || outcome.chart.digest === recall.digest) return outcome;
    return { state: 'unavailable', message: `version ${version} of ${this.puller.name} now has other files` };
  }

  /** Whether the answer changed. */
  private settle(question: Question, outcome: ChartChoice | Error): boolean {
    const before = question.answer;
    if (outcome instanceof Error && before.state === 'ready') return false;
    const after: ChartChoice =
      outcome instanceof Error ? { state: 'unavailable', message: messageOf(outcome) } : outcome;
    const sameMessage = 'message' in before && 'message' in after && before.message === after.message;
    if (after === before || sameMessage) return false;
    if ('chart' in before) this.options.cache.recall(before.chart.digest);
    question.answer = after;
    return true;
  }

  private announce(problem: string | undefined): void {
    const { log, onChange } = this.options;
    const { answer } = this.newest;
    this.problem = problem;
    if (problem !== undefined || !('chart' in answer)) log.warn(problem ?? ('message' in answer ? answer.message : ''));
    else log.info({ version: answer.chart.version, digest: answer.chart.digest }, `Using ${this.puller.name}`);
    onChange();
  }
}
