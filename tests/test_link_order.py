import random

from mcpy.plan.link_order import link_order


def linked(needs, target="app"):
    """A name that ends in `.so` is a shared library, and a need that starts with `+` is public."""
    return link_order(
        target,
        lambda name: [(each.lstrip("+"), each[0] == "+") for each in needs.get(name, "").split()],
        lambda name: name.endswith(".so"),
    )


def test_libraries_keep_their_written_order_and_precede_what_they_need():
    assert linked({"app": "a b", "a": "base", "b": "base"}).order == ["app", "a", "b", "base"]
    assert linked({"app": "base a", "a": "base"}).order == ["app", "a", "base"]


def test_a_shared_library_passes_on_only_its_public_needs():
    found = linked({"app": "s.so", "s.so": "private +public", "public": "deep"})
    assert found.order == ["app", "s.so", "public"]
    assert found.inside == {"app"}


def test_a_shared_library_takes_in_its_own_private_needs():
    found = linked({"s.so": "a", "a": "b"}, "s.so")
    assert (found.order, found.inside) == (["s.so", "a", "b"], {"s.so", "a", "b"})


def test_libraries_that_need_each_other_stay_together_before_what_any_of_them_needs():
    found = linked({"app": "a", "a": "b base", "b": "a other"})
    assert (found.order[:3], found.circular) == (["app", "a", "b"], {"a", "b"})
    assert sorted(found.order[3:]) == ["base", "other"]


def test_a_linker_that_reads_each_archive_once_finds_everything():
    rng = random.Random(1)
    for _ in range(200):
        names = ["app", *rng.sample("abcdefgh", 8)]
        needs = {name: rng.sample(names[n + 1 :], min(2, 8 - n)) for n, name in enumerate(names)}
        order = linked({name: " ".join(need) for name, need in needs.items()}).order
        assert len(set(order)) == len(order)
        assert all(need in order[n + 1 :] for n, name in enumerate(order) for need in needs[name])
