/** Every reason that a condition can carry. A test checks that docs/troubleshooting.md lists exactly these. */
export const REASONS = [
  'Healthy',
  'InstallSuccessful',
  'UpgradeSuccessful',
  'UninstallSuccessful',
  'Installing',
  'Upgrading',
  'RollingBack',
  'Uninstalling',
  'Progressing',
  'Unhealthy',
  'NotDeployed',
  'InstallError',
  'UpgradeError',
  'RollbackError',
  'UninstallError',
  'ReconcileError',
  'RemovedApi',
  'ReleaseTooLarge',
  'ChangeRefused',
  'GeneratedValueUnknown',
  'ApprovalRequired',
  'SecretWouldChange',
  'ValuesWouldBeLost',
  'DataMissing',
  'RetriesExhausted',
  'ReleaseConflict',
  'ReleaseLocked',
  'InvalidAnnotation',
  'InvalidValues',
  'Paused',
  'HeldAtRevision',
  'RevisionNotFound',
  'ChartUnavailable',
  'SourceMissing',
  'FunctionFailed',
  'DependencyNotReady',
  'DependencyCycle',
  'DependantsRemain',
  'RolloutWaiting',
  'RolloutHalted',
  'OutsideWindow',
  'UpgradeStopped',
  'OperationRunning',
  'OperationFailed',
  'OperationUnavailable',
  'DriftDetected',
  'DriftContested',
  'DriftRepairFailed',
] as const;

export type Reason = (typeof REASONS)[number];

/** The reason and message of a condition. */
export interface Explanation {
  reason: Reason;
  message: string;
}

/** Why the operator is not changing a release right now. It is shown in the Waiting or Stalled condition. */
export interface Wait extends Explanation {
  /** Only a user can end the wait, and the message says how. */
  stalled?: boolean;
  /** The operator is still loading what it needs to decide, as after a restart, so status keeps what it said before. */
  provisional?: boolean;
}

/** The operator has checked a change or a request, and does not let it through. The message may quote the API server. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly reason: Reason = 'ChangeRefused',
  ) {
    super(message);
  }
}
