// Label and annotation keys that are stored in clusters, and so can never change. docs/architecture.md describes their values.

/** On Helm's release records. */
export const RECORD_LABELS = {
  owner: 'chartwright.io/owner',
  ownerKind: 'chartwright.io/owner-kind',
  operatorId: 'chartwright.io/runner',
  revision: 'chartwright.io/revision',
  rollback: 'chartwright.io/rollback',
  earlierRollback: 'chartwright.io/earlier-rollback',
  adopting: 'chartwright.io/adopting',
  orphaned: 'chartwright.io/orphaned',
  chart: 'chartwright.io/chart',
  chartVersion: 'chartwright.io/chart-version',
  values: 'chartwright.io/values',
  spec: 'chartwright.io/spec',
  watchValues: 'chartwright.io/settings',
  watchRules: 'chartwright.io/rules',
  rolledOut: 'chartwright.io/rolled-out',
  exposed: 'chartwright.io/exposed',
  source: 'chartwright.io/source',
  fallback: 'chartwright.io/fallback',
  staged: 'chartwright.io/staged',
  followUps: 'chartwright.io/follow-ups',
  expanded: 'chartwright.io/expanded',
  outdated: 'chartwright.io/outdated',
  secretPaths: 'chartwright.io/secret-paths',
  secretNotes: 'chartwright.io/secret-notes',
  recreated: 'chartwright.io/recreated',
} as const;

/** On the Secrets in which the operator keeps charts and watch values. It holds a digest of the watch's kind and group. */
export const STORE_LABEL = 'chartwright.io/store';

/** On an object whose `helm.sh/resource-policy` annotation comes from the operator, and not from its chart or a user. */
export const ADDED_POLICY_ANNOTATION = 'chartwright.io/added-resource-policy';

/** On an object that was kept with a release's data. It holds the `Kind.group` of the resource. */
export const KEPT_FOR_ANNOTATION = 'chartwright.io/kept-for';

/** Beside it, the name of the release. The claims of a StatefulSet do not have Helm's annotations. */
export const KEPT_FROM_ANNOTATION = 'chartwright.io/kept-from';

/** On an object of a chart's test. It tells the revision and the `retry` annotation that the object was created for. */
export const TEST_ANNOTATION = 'chartwright.io/test';
