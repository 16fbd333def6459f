import numpy as np
import pytest

from demo.scheduler import ClientId
from demo.sessions import MAX_PHOTO_COUNT, RETENTION_SECONDS, PhotoExpiredError, SessionStore
from shature.structures.photo import Photo

FLOODER, OTHER = ClientId("a", "flooder"), ClientId("a", "other")


def create_photo(side):
    return Photo(np.broadcast_to(np.uint8(0), (side, side, 3)), (side, side), "a.jpg")


def test_photo_expires_at_a_fixed_time_after_its_upload():
    now = 0
    store = SessionStore(lambda: now)
    key = store.add_entry(OTHER, create_photo(8))
    now = RETENTION_SECONDS - 1
    store.remove_expired_entries()
    assert store.get_photo(key).frame == (8, 8)
    now = RETENTION_SECONDS
    with pytest.raises(PhotoExpiredError):
        store.get_photo(key)


@pytest.mark.parametrize(("side", "upload_count"), [(8, MAX_PHOTO_COUNT), (2000, 20)])
def test_full_store_evicts_from_the_client_that_uses_most_of_it(side, upload_count):
    store = SessionStore()
    other_key = store.add_entry(OTHER, create_photo(side))
    first_key, *other_keys = (store.add_entry(FLOODER, create_photo(side)) for _ in range(upload_count))
    assert all(store.get_photo(key) for key in (other_key, *other_keys))
    with pytest.raises(PhotoExpiredError):
        store.get_photo(first_key)
