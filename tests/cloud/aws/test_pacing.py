import asyncio

from cloud.aws.pacing import Batcher, TokenBucket


def test_a_burst_of_500_is_spread_at_the_refill_rate():
    bucket = TokenBucket(40, 4, clock=lambda: 0)
    assert [bucket.reserve() for _ in range(500)] == [0] * 40 + [n / 4 for n in range(1, 461)]


def test_throttling_ends_the_burst_until_the_bucket_refills():
    now = 0
    bucket = TokenBucket(2, 4, clock=lambda: now)
    bucket.drain()
    assert bucket.reserve() == 0.25
    now = 3600
    assert [bucket.reserve() for _ in range(3)] == [0, 0, 0.25]


async def test_keys_are_sent_in_full_batches_whoever_gives_up():
    sizes = []

    async def double(keys):
        sizes.append(len(keys))
        return {key: key * 2 for key in keys}

    batcher = Batcher(double, most=200)
    asks = [asyncio.create_task(batcher.ask(str(n))) for n in range(500)]
    await asyncio.sleep(0)
    asks[0].cancel()

    assert await asyncio.gather(*asks[1:]) == [str(n) * 2 for n in range(1, 500)]
    assert sizes == [200, 200, 100]
