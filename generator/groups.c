/* Multicast and broadcast stay on the link of a socket's address. No router forwards them. */
#include "generator.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>

static void *ip_address_in(struct sockaddr_storage *address)
{
    return address->ss_family == AF_INET ? (void *)&((struct sockaddr_in *)address)->sin_addr
                                         : (void *)&((struct sockaddr_in6 *)address)->sin6_addr;
}

/* Returns the index of the interface that has the socket's address, or 0. */
static unsigned interface_of(int socket)
{
    struct sockaddr_storage local = address_of(socket);
    struct ifaddrs *entries = NULL;
    if (getifaddrs(&entries) != 0) {
        die("getifaddrs");
    }
    unsigned index = 0;
    for (const struct ifaddrs *entry = entries; entry && index == 0; entry = entry->ifa_next) {
        struct sockaddr_storage *other = (struct sockaddr_storage *)entry->ifa_addr;
        if (other && other->ss_family == local.ss_family &&
            memcmp(ip_address_in(other), ip_address_in(&local), is_ipv4() ? 4 : 16) == 0) {
            index = if_nametoindex(entry->ifa_name);
        }
    }
    freeifaddrs(entries);
    return index;
}

/* Returns the multicast or broadcast address on the socket's link, at the port of `with_port`. */
struct sockaddr_storage group_beside(int socket, const struct sockaddr_storage *with_port)
{
    struct sockaddr_storage group = *with_port;
    const char *ipv4 = options.broadcast ? "255.255.255.255" : "239.251.0.1";
    const char *ipv6 = options.broadcast ? "ff02::1" : "ff12::fb:1";
    inet_pton(group.ss_family, is_ipv4() ? ipv4 : ipv6, ip_address_in(&group));
    /* For IPv4, Linux takes the link of the source address. */
    if (!is_ipv4()) {
        ((struct sockaddr_in6 *)&group)->sin6_scope_id = interface_of(socket);
    }
    return group;
}

/* Returns a new socket that receives the group's traffic, on that socket's link and port. */
int join_group_beside(int socket)
{
    const struct sockaddr_storage local = address_of(socket);
    const struct group_req request = {interface_of(socket), group_beside(socket, &local)};
    const int joined = open_socket(SOCK_DGRAM);
    if (bind(joined, (const struct sockaddr *)&request.gr_group, options.address_size) != 0 ||
        (options.multicast &&
         setsockopt(joined, ip_level(), MCAST_JOIN_GROUP, &request, sizeof request) != 0)) {
        if (errno == EADDRINUSE) {
            die("bind");
        }
        give_up("cannot join the group");
    }
    return joined;
}
