// Where today's operator differs on purpose from a released one. Give each entry a comment that says why no user is harmed.

const ACCEPTED = {
  /** Facts of the released watches.schema.json that today's lacks, each with the formats that had it. */
  watchKeys: {
    // `retries` is still 3 by default, except for a change that cannot succeed. A schema's default cannot say that.
    'items.properties.retries.default: 3': [1],
    // The default is `hold`, which keeps all that `keep` does. CHANGELOG.md has the upgrade step.
    'items.properties.dataProtection.default: keep': [2],
  },

  /** Reasons of conditions and of runs that no longer exist. */
  conditionReasons: {},

  /** Reasons of events that no longer exist. */
  eventReasons: {
    // A former leader's helm can no longer write, so there is nothing to report.
    Superseded: [2],
  },

  /** What the released `generate` wrote and today's does not, as `FILE: FACT`. Additions need no entry. */
  generatedFacts: {},

  /** The actions that today's operator may count when it opens the stored state, as `KIND ACTION`. */
  actions: {
    // The status function is called again, because restoring gives the release's objects new resource versions.
    'ComputedSite call-function': [2],
  },

  /** Stored objects whose owner references, annotations and Helm label today's operator may change, as `KIND NAME`. */
  patchedObjects: {
    // These hold data or its password. Without an owner reference, the garbage collector cannot delete them.
    'PersistentVolumeClaim plain-first': [2],
    'PersistentVolumeClaim retaining-second': [2],
    'Secret plain-first': [2],
    'Secret retaining-second': [2],
    'StatefulSet plain-db': [2],
    // A hook gets Helm's label and annotations, without which it could not become an ordinary object.
    'ConfigMap healthy-hook': [1, 2],
  },
};

/** The entries of one list that apply to a format, sorted. */
export function acceptedFor(format, list) {
  return Object.keys(ACCEPTED[list])
    .filter((entry) => ACCEPTED[list][entry].includes(format.number))
    .sort();
}
