"""The bundled workloads. Each file declares some of them, together with their probes.

To add one, add a file that has a list called `WORKLOADS`. Every file here and in operations/ is
found without being named anywhere.

Workloads follow one another on a build by their `order`, and then by name:

    100 to 199   the main flows and their variants
    200 to 299   the fabric at rest
    300 to 399   what applications send; those that wait come last, so a repeat may end before them
    400 to 499   what takes seconds
    500 to 999   the rest of the traffic
    from 1000    operations, with a thousand numbers for each area
"""
