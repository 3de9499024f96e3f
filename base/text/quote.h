/* A macro's value as a string literal. */
#ifndef CONVOY_BASE_TEXT_QUOTE_H
#define CONVOY_BASE_TEXT_QUOTE_H

#define QUOTE(token) #token
#define TEXT_OF(macro) QUOTE(macro)

#endif
