// The sample: a worker posts an entry to an account that does not exist.
#include <pthread.h>
#include <stddef.h>

#include "common.h"

struct account {
	char owner[24];
	long balance;
};

static struct account accounts[2];

OWN_FRAME static struct account *find_account(int number)
{
	return number < 2 ? &accounts[number] : NULL;
}

INLINED void add_amount(struct account *account, long amount)
{
	account->balance += amount; // at: add_amount
}

OWN_FRAME static void post_entry(int number, long amount)
{
	add_amount(find_account(number), amount); // at: post_entry
}

OWN_FRAME static void *apply_batch(void *count)
{
	for (int number = 0; number < *(int *)count; number++)
		post_entry(number, 100); // at: apply_batch
	return NULL;
}

int main(void)
{
	pthread_t worker;
	int count = 3;

	pthread_create(&worker, NULL, apply_batch, &count);
	pthread_join(worker, NULL); // at: main
	return 0;
}
