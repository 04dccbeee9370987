// A model of one kind's resources, their Helm releases and the operator process, for model.test.ts. All decisions are made
// by the operator's own pure functions and its coordinator. Only their surroundings are simulated: the records that helm
// would write, the health of pods, the work queue and the clock.
import { newestIn, parseRange } from '../../src/formats/version-range.ts';
import { followUpLabels } from '../../src/helm/revision.ts';
import { afterRunOf } from '../../src/operations/rules/after.ts';
import { followUpsFor } from '../../src/operations/rules/follow-ups.ts';
import { isHealthy } from '../../src/release/observation.ts';
import { digestOf } from '../../src/formats/json.ts';
import { lastGoodOf, nextRevisionNumber } from '../../src/helm/history.ts';
import { deployLabels, healthCheckLabels, inputLabels, readRevision, rollbackLabels } from '../../src/helm/revision.ts';
import { factsWithCharts, observationOf } from '../../src/reconcile/observe-charts.ts';
import { decide } from '../../src/reconcile/rules/decide.ts';
import { failHealthCheck, healthCheckFor } from '../../src/reconcile/rules/health-check.ts';
import { nextState } from '../../src/reconcile/rules/next-state.ts';
import { participationOf } from '../../src/reconcile/rules/rollout-facts.ts';
import { nextStatus, shouldKeepStatus } from '../../src/reconcile/rules/status.ts';
import { ownerDigestOf } from '../../src/release/identity.ts';
import { isInSync } from '../../src/release/observation.ts';
import { FINALIZER } from '../../src/release/resource.ts';
import { initialState } from '../../src/release/state.ts';
import { RolloutCoordinator } from '../../src/rollout/coordinator.ts';
import { rolloutTargetOf } from '../../src/rollout/target.ts';
import { watchValuesOf } from '../../src/values/layers.ts';

const TIMEOUT = 60_000;

/**
 * A chart, the watch's values and a spec may each have a defect. With `template`, helm fails before it changes anything.
 * With `refused`, it leaves a failed revision. With `unhealthy`, it succeeds, but the pods never become ready.
 */
export const DEFECTS = ['template', 'refused', 'unhealthy'];
/** With `crashes`, the pods are ready for three seconds and then keep restarting. With `migration`, the run after a change fails. */
export const LATE_DEFECTS = ['crashes', 'migration'];
const CRASHES_AFTER = 3000;

export class Model {
  now = Date.parse('2030-01-01T00:00:00Z');
  apps = new Map();
  /** The defect of each chart, watch values and spec, by digest. */
  defects = new Map();
  charts = new Map();
  earlierValues = new Map();
  isChartAbsent = false;
  serial = 0;
  /** Called just before helm is given these inputs. */
  onDeploy = (app, inputs) => void [app, inputs];

  constructor(watch) {
    const defaults = { group: 'a.test', kind: 'App', source: { path: '.' }, timeout: TIMEOUT, drift: {} };
    const data = {
      dataProtection: 'hold',
      protectedKinds: [],
      rotatingSecrets: [],
      allowNamespaces: [],
      deletionPolicy: 'delete',
    };
    this.watch = {
      ...defaults,
      ...data,
      releaseName: '{name}',
      operations: [],
      upgrades: [],
      secretRefs: [],
      generatedValues: [],
      ...watch,
    };
    this.publishChart();
    this.editWatchValues();
    this.restart();
  }

  get target() {
    return rolloutTargetOf(this.choose(), this.values.digest);
  }

  publishChart(defect?) {
    const version = `1.${this.serial++}.0`;
    this.chart = { digest: digestOf(version), version };
    this.charts.set(this.chart.digest, this.chart);
    this.defects.set(this.chart.digest, defect);
    this.isChartAbsent = false;
  }

  editWatchValues(defect?) {
    this.values = watchValuesOf({ ...this.watch, defaultValues: { fromWatch: this.serial++ }, fixedValues: {} }, {});
    this.earlierValues.set(this.values.digest, this.values);
    this.defects.set(this.values.digest, defect);
  }

  /** Does what the controller does after the watch or its chart has changed. */
  reload() {
    this.coordinator.setTarget(this.target, this.watch.rollout, this.apps.keys());
    for (const app of this.apps.values()) app.isQueued = true;
  }

  /** Kills the operator and its helm processes, and starts a new one that remembers nothing. */
  restart() {
    const enqueue = (key) => (this.apps.get(key).isQueued = true);
    this.coordinator = new RolloutCoordinator({ enqueue, onHalt: () => {} });
    for (const app of this.apps.values()) Object.assign(app, { state: undefined, helm: undefined, timer: undefined });
    this.reload();
  }

  create(wave) {
    const metadata = { namespace: 'n', name: `app-${this.serial++}`, generation: 0, finalizers: [FINALIZER] };
    const resource = { metadata: { ...metadata, labels: { wave: String(wave) }, annotations: {} } };
    const app = { key: `n/${metadata.name}`, wave, resource, records: [], runs: [], apiErrors: [] };
    this.apps.set(app.key, app);
    this.editSpec(app);
    return app;
  }

  editSpec(app, defect?) {
    const values = { fromSpec: this.serial++ };
    app.own = { layers: [values], digest: digestOf(values), resolved: [], sources: new Map(), notGenerated: [] };
    this.defects.set(app.own.digest, defect);
    const { metadata } = app.resource;
    app.resource = { ...app.resource, metadata: { ...metadata, generation: metadata.generation + 1 } };
    app.isQueued = true;
  }

  annotate(app, name, text) {
    const { metadata } = app.resource;
    const annotations = { ...metadata.annotations, [`chartwright.io/${name}`]: text };
    app.resource = { ...app.resource, metadata: { ...metadata, annotations } };
    app.isQueued = true;
  }

  /** `blocker` is `SourceMissing`, `DependencyNotReady` or undefined. */
  block(app, blocker) {
    Object.assign(app, { blocker, isQueued: true });
  }

  passTime(ms) {
    this.now += ms;
    for (const app of this.apps.values()) {
      // A pod that becomes ready is an event for the operator.
      const age = this.now - lastGoodOf(this.historyOf(app))?.modifiedAt;
      const hasNewPods = [0, CRASHES_AFTER].some((at) => age > at && age - ms <= at);
      if (hasNewPods || app.timer <= this.now) app.isQueued = true;
    }
  }

  /** The resources on which the operator or helm has something to do. */
  busy() {
    return [...this.apps.values()].filter((app) => app.isQueued || app.helm);
  }

  /** Runs until nothing is queued. No periodic reconcile helps, so a missing enqueue shows as a release that never ends. */
  runUntilIdle() {
    for (let steps = 0; this.busy().length > 0; steps++) {
      if (steps > 10_000) throw new Error('The operator never becomes idle');
      this.busy().forEach((app) => this.step(app));
    }
  }

  historyOf(app) {
    return app.records.map(readRevision);
  }

  defectsOf({ chart, watchValues, spec }) {
    return [chart, watchValues, spec].map((digest) => this.defects.get(digest));
  }

  /** Ends the resource's helm process if one is running, or else makes one turn of the loop in reconcile.ts. */
  step(app) {
    if (app.helm) return app.helm();
    Object.assign(app, { isQueued: false, timer: undefined, state: app.state ?? initialState(app.resource) });
    const error = app.apiErrors.shift();
    const facts = this.observe(app, error);
    const participation = participationOf(facts, app.state, error);
    this.coordinator.report(facts.target, participation.member);
    if (error) return void (app.isQueued = true);

    const observation = observationOf(facts, app.state, {
      participation,
      plan: this.coordinator.planFor(facts.target),
      charts: this.lookup,
    });
    app.state = nextState(app.state, { type: 'observed', observation, historyIsStale: false });
    const action = decide(observation);
    if (action.type === 'wait') {
      app.state = nextState(app.state, { type: 'idle', observation });
      app.timer = action.until;
      if (!shouldKeepStatus(observation, action)) this.writeStatus(app, observation, action);
      return;
    }
    app.state = nextState(app.state, { type: 'action-started', action });
    const finish = (result = {}) => {
      app.state = nextState(app.state, { type: 'action-finished', action, observation, result, now: this.now });
      Object.assign(app, { helm: undefined, isQueued: true });
    };
    if (!['install', 'upgrade', 'rollback'].includes(action.type))
      return finish(this.perform(app, observation, action));
    this.writeStatus(app, observation, action);
    if (action.type === 'upgrade' && !observation.rollout.keep) this.coordinator.markUpgrading(facts.target, app.key);
    const endHelm =
      action.type === 'rollback' ? this.startRollback(app, action.to) : this.startDeploy(app, observation);
    app.helm = () => finish(endHelm());
  }

  choose(given?) {
    const pin = given === '1.x' ? undefined : given;
    const chart = pin ? [...this.charts.values()].find(({ version }) => version === pin) : this.chart;
    return this.isChartAbsent && !pin
      ? { state: 'unavailable', message: 'no such version' }
      : { state: 'ready', chart };
  }

  get lookup() {
    const recall = ({ digest }) => ({ state: 'ready', chart: this.charts.get(digest) });
    const chooseAny = (range) => {
      const charts = [...this.charts.values()];
      const version = newestIn(
        charts.map((chart) => chart.version),
        [parseRange(range)],
      );
      return version
        ? { state: 'ready', chart: charts.find((chart) => chart.version === version) }
        : { state: 'unavailable', message: 'none' };
    };
    return { choose: (pin) => this.choose(pin), chooseAny, recall };
  }

  observe(app, error) {
    const { watch, values, now } = this;
    const charts = this.lookup;
    const watchInputs = {
      watch,
      charts,
      values,
      stops: new Map(),
      earlierValues: (digest) => this.earlierValues.get(digest),
    };
    const history = error?.isHistoryUnknown ? [] : this.historyOf(app);
    const readings = { watchInputs, operatorId: 'us', resource: app.resource, history, now };
    if (error) return factsWithCharts(readings, app.state);

    const wait = { reason: app.blocker, message: 'missing' };
    const good = lastGoodOf(history);
    const live = good && this.liveOf(app, good);
    const runs = watch.operations.length > 0 ? { all: app.runs, isServed: true, uncached: [] } : undefined;
    const isSettled = !!live && isHealthy(live) && !afterRunOf({ watch, history, runs, resource: app.resource });
    const own = app.blocker === 'SourceMissing' ? wait : app.own;
    const facts = factsWithCharts({ ...readings, own, isSettled }, app.state);
    const waitsForDependency = app.blocker === 'DependencyNotReady' && !isInSync({ history, desired: facts.newest });
    return { ...facts, dependencyWait: waitsForDependency ? wait : undefined, live, runs };
  }

  liveOf(app, revision) {
    const { inputs, number, modifiedAt } = revision;
    // Even good pods take a moment, so that other events can happen while a health check is pending.
    const defects = this.defectsOf(inputs);
    const hasCrashed = defects.includes('crashes') && this.now > modifiedAt + CRASHES_AFTER;
    const isReady = !defects.includes('unhealthy') && this.now > modifiedAt && !hasCrashed && !app.isDrained;
    const deployed = { revision: number, chart: {}, objects: [], hooks: [], mask: (text) => text };
    deployed.leftoversAreHandled = app.leftoversAreHandledAt === number;
    const report = {
      object: { ref: { apiVersion: 'v1', kind: 'Pod', name: 'p' } },
      drift: [],
      healthProblem: isReady ? undefined : 'fails',
      pods: app.isDrained ? 'withoutNode' : hasCrashed ? 'restarting' : undefined,
    };
    return { deployed, reports: [report], outputs: new Map(), revision };
  }

  writeStatus(app, observation, action) {
    app.resource = { ...app.resource, status: nextStatus(observation, action, app.state) };
  }

  perform(app, observation, action) {
    if (action.type === 'fail-health-check') return failHealthCheck(observation, action.revision);
    if (action.type === 'render-again') return;
    if (action.type === 'create-runs') {
      const phase = this.defectsOf(observation.live.revision.inputs).includes('migration') ? 'Failed' : 'Succeeded';
      app.runs = [...app.runs, ...action.runs.map((run) => ({ ...run, phase, createdAt: this.now }))];
      if (action.follow) Object.assign(this.recordOf(app, action.follow).labels, followUpLabels([]));
      return;
    }
    if (action.type === 'handle-leftovers') {
      app.leftoversAreHandledAt = observation.history.at(-1).number;
      return;
    }
    if (action.type === 'prune-history') {
      const pruned = action.revisions.map((revision) => this.recordOf(app, revision));
      app.records = app.records.filter((record) => !pruned.includes(record));
      return;
    }
    const labels = {
      unlock: () => ({ status: 'failed' }),
      'mark-verified': () => healthCheckLabels(undefined),
      relabel: () => inputLabels(action.inputs),
    }[action.type]();
    Object.assign(this.recordOf(app, action.revision).labels, labels);
  }

  startDeploy(app, observation) {
    const { inputs } = observation.desired;
    const failure = { reason: 'UpgradeError', message: 'helm failed' };
    const defects = this.defectsOf(inputs);
    this.onDeploy(app, inputs);
    if (defects.includes('template')) return () => ({ failure });
    const number = nextRevisionNumber(observation.history);
    const healthCheck = healthCheckFor(observation);
    const record = this.addRecord(
      app,
      deployLabels(this.authorOf(app), {
        number,
        inputs,
        healthCheck,
        followUps: followUpsFor(observation),
        isFromRollout: observation.rollout.isOnTrial,
      }),
    );
    if (!defects.includes('refused')) return () => this.markDeployed(app, record);
    return () => {
      record.labels.status = 'failed';
      return { failure: { ...failure, revision: number } };
    };
  }

  startRollback(app, target) {
    const { labels } = this.recordOf(app, target);
    Object.assign(labels, rollbackLabels(this.authorOf(app), target, nextRevisionNumber(this.historyOf(app))));
    const record = this.addRecord(app, labels);
    return () => this.markDeployed(app, record);
  }

  recordOf(app, { number }) {
    return app.records.find(({ labels }) => labels.version === String(number));
  }

  addRecord(app, labels) {
    const version = String(nextRevisionNumber(this.historyOf(app)));
    const own = { version, status: 'pending-upgrade', name: app.resource.metadata.name };
    app.records.push({
      name: `sh.helm.release.v1.${own.name}.v${version}`,
      uid: `${own.name}-${version}`,
      creationTimestamp: new Date(this.now).toISOString(),
      labels: { ...labels, ...own },
    });
    return app.records.at(-1);
  }

  markDeployed(app, record) {
    for (const { labels } of app.records) if (labels.status === 'deployed') labels.status = 'superseded';
    Object.assign(record.labels, { status: 'deployed', modifiedAt: String(this.now / 1000) });
  }

  authorOf(app) {
    return { owner: ownerDigestOf(this.watch, app.resource.metadata), ownerKind: 'App', operatorId: 'us' };
  }
}
