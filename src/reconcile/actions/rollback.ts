import { rollbackLabels, type Revision } from '../../helm/revision.ts';
import type { KubeObject } from '../../kube/object.ts';
import { identityOf, objectsIn, splitManifest } from '../../objects/manifest.ts';
import { countFailure } from '../failure.ts';
import { expectDeployed } from '../history.ts';
import { announce } from '../report.ts';
import { diagnose } from './record-failure.ts';
import { invocationOf, type Result, type Step } from './step.ts';

export async function rollback(step: Step, target: Revision): Promise<Result> {
  const { subject, observation } = step;
  const { services, memory, author } = subject;
  const { history, controls, watch, attempts, resource } = observation;
  const latest = history.at(-1) as Revision;
  const number = latest.number + 1;
  // Going back to a copy of a revision still counts as going back to the original.
  const original = controls.rollbackTo ?? target.number;
  if (latest.status === 'failed') await completeManifest(step, latest, target);
  await services.records.relabel(target, rollbackLabels(author, { ...target, number: original }, number));
  try {
    await services.helm.rollback({
      ...invocationOf(step),
      ...controls.verbs.rollback,
      revision: target.number,
      maxHistory: watch.maxHistory,
    });
  } catch (error) {
    const { reason, message, revision } = await diagnose(step, error, 'RollbackError');
    const failure = {
      attempt: attempts.rollback,
      generation: resource.metadata.generation,
      reason,
      message,
      revision: revision?.number,
    };
    memory.ledger.rollbackFailure = countFailure(memory.ledger.rollbackFailure, failure, Date.now());
    announce(subject, { type: 'Warning', reason, message }, 'once');
    return 'failure';
  }
  memory.ledger.rollbackFailure = undefined;
  await expectDeployed(subject, number);
  announce(subject, {
    type: 'Normal',
    reason: 'RolledBack',
    message: `Rolled back to revision ${original} as revision ${number}`,
  });
  return 'success';
}

/**
 * Helm refuses to roll back an object that exists but is not in the failed revision's manifest, which is the case
 * whenever a failed upgrade meant to remove one. Such objects are added to that manifest.
 */
async function completeManifest({ subject }: Step, failed: Revision, target: Revision): Promise<void> {
  const { records } = subject.services;
  const [record, { manifest }] = await Promise.all([records.read(failed), records.read(target)]);
  const identity = ({ apiVersion, kind, metadata }: KubeObject): string =>
    identityOf({ apiVersion, kind, name: metadata.name, namespace: metadata.namespace || failed.namespace });
  const present = new Set(objectsIn(record.manifest).map(identity));
  const lacking = splitManifest(manifest).filter((document) =>
    objectsIn(document).some((object) => !present.has(identity(object))),
  );
  if (lacking.length > 0)
    await records.write(failed, { ...record, manifest: [record.manifest, ...lacking].join('\n---') });
}
