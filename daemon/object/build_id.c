#include "object/build_id.h"

#include <stdint.h>
#include <stdio.h>

void build_id_format(const void *bytes, size_t size, char hex[BUILD_ID_SIZE])
{
	hex[0] = '\0';
	if (size < 2 || size > BUILD_ID_SIZE / 2)
		return;
	for (size_t i = 0; i < size; i++)
		snprintf(hex + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
}
