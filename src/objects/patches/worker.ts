// The entry point of the worker threads that src/helm/post-renderer.ts starts.
import { parentPort } from 'node:worker_threads';
import { messageOf } from '../../formats/errors.ts';
import type { PostRendererAnswer, PostRendererInput } from '../../helm/post-renderer.ts';
import type { PostRender } from '../../watches/patches.ts';
import { doubtfulScalarsOf, postRender } from './post-render.ts';

function answerFor({ text, release, whitespace, ...input }: PostRendererInput): PostRendererAnswer {
  try {
    const doubtfulScalars = whitespace ? [] : doubtfulScalarsOf(text);
    if (doubtfulScalars.length > 0) return { doubtfulScalars };
    return postRender(text, input.postRender as PostRender, release, whitespace);
  } catch (error) {
    return { error: messageOf(error) };
  }
}

parentPort?.on('message', (input: PostRendererInput) => parentPort?.postMessage(answerFor(input)));
