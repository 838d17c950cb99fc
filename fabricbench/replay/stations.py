"""These are the old names of `endpoints`, until their last use is gone."""

from fabricbench.replay.endpoints import endpoints_of, named_endpoint

stations_of, named_station = endpoints_of, named_endpoint
