import { Controller, Sse, type MessageEvent } from '@nestjs/common';
import { Tracked } from 'nestjs-drain';
import { interval, map, take, type Observable } from 'rxjs';
import { config } from '../config.js';

const WORDS = 'Green tea tastes best from water that has not boiled'.split(' ');

@Controller('advice')
export class AdviceController {
  /** An answer, word by word. `@Tracked()` says that it is no endless subscription. */
  @Sse()
  @Tracked()
  advise(): Observable<MessageEvent> {
    return interval(config.latencyMs.model / WORDS.length).pipe(
      take(WORDS.length),
      map((index) => ({ data: WORDS[index] ?? '' })),
    );
  }
}
